package capacity

import (
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// timerSlack is how late a sleep may end. Each Go program has a thread that otherwise wakes every 20 µs.
const timerSlack = time.Millisecond

// RunAsBatch tells the kernel that this process, and all that it starts, care for throughput and not for how soon
// they wake. Their share of the processors stays the same, but they switch far less. It is only a hint, so failure is none.
func RunAsBatch() {
	if now, err := unix.SchedGetAttr(0, 0); err != nil || now.Policy != unix.SCHED_NORMAL {
		return
	}
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(timerSlack), 0)
	var priority int32
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_SCHED_SETSCHEDULER, 0, unix.SCHED_BATCH, uintptr(unsafe.Pointer(&priority)))
}
