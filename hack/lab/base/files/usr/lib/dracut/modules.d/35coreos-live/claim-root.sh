#!/bin/bash
# Sourced by dracut, which otherwise stops for want of a root= argument.
# shellcheck disable=SC2034
root=coreos-live rootok=1
