package netcause

import "golang.org/x/sys/windows"

// Windows has its own numbers, and a second set for overlapped I/O.
var (
	refusedErrors = []error{windows.WSAECONNREFUSED, windows.ERROR_CONNECTION_REFUSED}
	noRouteErrors = []error{
		windows.WSAEHOSTUNREACH, windows.WSAENETUNREACH, windows.ERROR_HOST_UNREACHABLE, windows.ERROR_NETWORK_UNREACHABLE,
	}
	inUseError, notLocalError error = windows.WSAEADDRINUSE, windows.WSAEADDRNOTAVAIL

	droppedErrors = []error{windows.WSAECONNRESET, windows.WSAECONNABORTED, windows.ERROR_NETNAME_DELETED}
)
