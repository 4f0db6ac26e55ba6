package iso

// WithFileMovedToEnd lets a fuzzer grow an image without the time that compressing takes.
var WithFileMovedToEnd = (*Image).withFileMovedToEnd
