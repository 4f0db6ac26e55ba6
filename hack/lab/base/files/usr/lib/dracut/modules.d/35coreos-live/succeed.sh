#!/bin/bash
# Reads its input, so that a caller who writes some gets no broken pipe.
[[ ! -p /dev/stdin ]] || cat >/dev/null
