package gpu_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"ebbtide/core/gpu"
	"ebbtide/tests/fakegpu"
)

func listDevices(ctx context.Context, t *testing.T, env ...string) ([]gpu.Device, error) {
	t.Helper()
	return gpu.Devices(ctx, gpu.DevicesOptions{Agent: fakegpu.Agent(t), Env: env})
}

func TestDevicesAreWholeCardsAndMIGInstances(t *testing.T) {
	m := fakegpu.New(t, fakegpu.Config{Cards: []fakegpu.Card{{8000}, {1000, 2000}}})
	m.Hold("0", 3000)
	uuids := m.Status().UUIDs
	want := []gpu.Device{
		{Index: 0, Name: "Fake GPU", UUID: uuids[0], Memory: 8000, FreeMemory: 5000, Driver: "575.57.08"},
		{Index: 1, Name: "Fake GPU MIG 1g", UUID: uuids[1], Memory: 1000, FreeMemory: 1000, Driver: "575.57.08", MIG: true},
		{Index: 2, Name: "Fake GPU MIG 1g", UUID: uuids[2], Memory: 2000, FreeMemory: 2000, Driver: "575.57.08", MIG: true},
	}
	if got, err := listDevices(t.Context(), t, m.Env...); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestDevicesFollowCUDAVisibleDevices(t *testing.T) {
	m := fakegpu.New(t, fakegpu.Config{Cards: []fakegpu.Card{{10}, {20}, {30, 40}}})
	uuids := m.Status().UUIDs
	for chosen, want := range map[string][]int64{
		"": nil, "-1": nil, "none": nil, "7": nil, "0,0": nil, "GPU-": nil,
		"1,0": {20, 10}, "1 , 0": {20, 10}, "1,-1,0": {20}, "0,9,1": {10}, "2": {30, 40},
		uuids[1]: {20}, uuids[1][:8] + "," + uuids[0]: {20, 10}, uuids[3]: {40},
	} {
		devices, err := listDevices(t.Context(), t, append(m.Env, "CUDA_VISIBLE_DEVICES="+chosen)...)
		var sizes []int64
		for _, device := range devices {
			sizes = append(sizes, device.Memory)
		}
		if err != nil || !slices.Equal(sizes, want) {
			t.Errorf("%q gives the cards of %v bytes (%v), want %v", chosen, sizes, err, want)
		}
	}
}

func TestWithNoDriverThereAreNoDevices(t *testing.T) {
	if _, err := os.Stat("/proc/driver/nvidia"); err == nil {
		t.Skip("this machine has a driver")
	}
	libraryAlone := fakegpu.New(t, fakegpu.Config{}).Env[0]
	for _, env := range []string{"LD_LIBRARY_PATH=", libraryAlone} {
		if devices, err := listDevices(t.Context(), t, env); err != nil || len(devices) != 0 {
			t.Errorf("with %s: %v, %v", env, devices, err)
		}
	}
}

func TestADriverThatLacksNewerFunctionsStillListsItsDevices(t *testing.T) {
	m := fakegpu.New(t, fakegpu.Config{Cards: []fakegpu.Card{{10}}, OldDriver: true})
	if devices, err := listDevices(t.Context(), t, m.Env...); err != nil || len(devices) != 1 || devices[0].Driver != "367.35" {
		t.Errorf("got %+v, %v", devices, err)
	}
}

func TestADriverThatFailsAtAnyCallIsAnErrorOrHarmless(t *testing.T) {
	m := fakegpu.New(t, fakegpu.Config{Cards: []fakegpu.Card{{10}, {20, 30}}})
	want, _ := listDevices(t.Context(), t, m.Env...)
	for action, cause := range map[string]string{"18": "version mismatch", "crash": "segmentation fault"} {
		failures := 0
		for nth := 1; ; nth++ {
			m.Inject(fakegpu.Fault{Call: "nvml", Nth: nth, Action: action})
			devices, err := listDevices(t.Context(), t, m.Env...)
			if m.Status().FaultsFired == 0 {
				break
			}
			if err != nil && strings.Contains(err.Error(), cause) {
				failures++
			} else if !slices.Equal(devices, want) {
				t.Errorf("%s at call %d gives %+v, %v", action, nth, devices, err)
			}
		}
		if failures == 0 {
			t.Errorf("%s was never an error", action)
		}
	}
}

func TestListingAHungDriverCanBeCancelled(t *testing.T) {
	m := fakegpu.New(t, fakegpu.Config{Cards: []fakegpu.Card{{10}}})
	m.Inject(fakegpu.Fault{Call: "nvmlInit", Action: "hang"})
	options := gpu.DevicesOptions{Agent: fakegpu.Agent(t), Env: m.Env}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error, 1)
	go func() {
		_, err := gpu.Devices(ctx, options)
		result <- err
	}()
	for len(result) == 0 && m.Status().FaultsFired == 0 {
		continue
	}
	cancel()
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
