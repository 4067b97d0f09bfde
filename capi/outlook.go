package main

// #include "private.h"
import "C"

import "context"

//export ebbgo_private_outlook
func ebbgo_private_outlook(handle C.ebb_study, dst *C.char, capacity C.size_t, needed *C.size_t, failure **C.ebb_error) C.ebb_status {
	return studies.call(handle.id, failure, func(_ context.Context, s openStudy) error {
		return textOutput{dst, capacity, needed}.writeJSON(s.Outlook())
	})
}
