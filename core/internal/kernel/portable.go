package kernel

const portablePanelWidth = 8

var portable = set{
	name:            "portable",
	panelWidth:      portablePanelWidth,
	rowMoments:      rowMoments,
	rowDot:          rowDot,
	rowAxpy:         rowAxpy,
	rowScale:        rowScale,
	colMoments:      colMoments,
	colDot:          colDot,
	colAxpy:         colAxpy,
	colScale:        colScale,
	widen:           convert[float32, float64],
	narrow:          convert[float64, float32],
	dot32:           dot32,
	axpy32:          axpy32,
	axpyDot32:       axpyDot32,
	transposeNarrow: transposeNarrow,
	tile:            tileOfWidth(portablePanelWidth),
}

func rowMoments(x, shift, sum, squares []float64, w float64) {
	for i, value := range x {
		d := value - shift[i]
		sum[i] += w * d
		squares[i] += w * d * d
	}
}

func rowDot(x, shift, v []float64) (sum float64) {
	for i, value := range x {
		sum += (value - shift[i]) * v[i]
	}
	return sum
}

func rowAxpy(x, shift, y []float64, a float64) {
	for i, value := range x {
		y[i] += a * (value - shift[i])
	}
}

func rowScale(x, shift, scale, dst []float64, a float64) {
	for i, value := range x {
		dst[i] = (value - shift[i]) * scale[i] * a
	}
}

func colMoments(x, w []float64, shift float64) (sum, squares float64) {
	for i, value := range x {
		d := value - shift
		sum += w[i] * d
		squares += w[i] * d * d
	}
	return sum, squares
}

func colDot(x, v []float64, shift float64) (sum float64) {
	for i, value := range x {
		sum += (value - shift) * v[i]
	}
	return sum
}

func colAxpy(x, y []float64, shift, a float64) {
	for i, value := range x {
		y[i] += a * (value - shift)
	}
}

func colScale(x, scale, dst []float64, shift, a float64) {
	for i, value := range x {
		dst[i] = (value - shift) * scale[i] * a
	}
}

func convert[From, To float32 | float64](x []From, dst []To) {
	for i, value := range x {
		dst[i] = To(value)
	}
}

func dot32(x, v []float32) float32 {
	// One float32 sum would lose far more than the assembly's 32 partial ones.
	var sum float64
	for i, value := range x {
		sum += float64(value * v[i])
	}
	return float32(sum)
}

func axpy32(x, y []float32, a float32) {
	for i, value := range x {
		y[i] += a * value
	}
}

func axpyDot32(x, y, v []float32, a float32) float32 {
	axpy32(x, y, a)
	return dot32(y, v)
}

func transposeNarrow(src []float64, dst []float32, srcStride, dstStride, cols int) {
	for j := range cols {
		for i := range TransposeRows {
			dst[j*dstStride+i] = float32(src[i*srcStride+j])
		}
	}
}

func tileOfWidth(width int) func(a, b, c []float64, depth, stride int) {
	return func(a, b, c []float64, depth, stride int) {
		for i := range width {
			for j := 0; j < width; j += 4 {
				var s0, s1, s2, s3 float64
				for at := 0; at < depth*width; at += width {
					left, right := a[at+i], b[at+j:at+j+4]
					s0, s1, s2, s3 = s0+left*right[0], s1+left*right[1], s2+left*right[2], s3+left*right[3]
				}
				out := c[i*stride+j:][:4]
				out[0], out[1], out[2], out[3] = out[0]+s0, out[1]+s1, out[2]+s2, out[3]+s3
			}
		}
	}
}
