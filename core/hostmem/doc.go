// Package hostmem says where a Linux machine's memory is. It only reads, and
// needs no privilege.
//
// [Resident], [Available] and [Require] are about this process: what it holds,
// and what it may still take.
//
// [Account] is about the machine. It divides all of the RAM into [Parts] by the
// kernel's own counters, which include the processes that a container hides or
// that belong to other users. Page cache is not a leak, as it yields on demand.
// Shared memory outlives the processes that made it. What no counter covers is
// [Parts.Unaccounted]: a driver took it.
package hostmem
