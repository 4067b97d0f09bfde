module ebbtide

go 1.26.0

require (
	github.com/NVIDIA/go-nvml v0.12.9-0
	github.com/golang/mock v1.6.0
	github.com/mmcloughlin/avo v0.6.0
	github.com/prometheus/procfs v0.23.0
	go.uber.org/goleak v1.3.0
	golang.org/x/sync v0.25.0
	golang.org/x/sys v0.51.0
	gonum.org/v1/gonum v0.17.0
	gorgonia.org/cu v0.9.6
)

require (
	github.com/google/uuid v1.6.0 // indirect
	github.com/pkg/errors v0.9.1 // indirect
	golang.org/x/mod v0.44.0 // indirect
	golang.org/x/tools v0.54.0 // indirect
)

tool github.com/golang/mock/mockgen
