# shellcheck shell=sh
# Offers the repair to a person who logs in to a host whose network is broken:
# never to scp, `ssh host command`, or a shell within a login.
case $- in
  *c*) ;;
  *i*)
    if [ -e /run/bareboot/network-fault ] && [ -t 0 ] && [ -t 1 ] && [ -z "${SUDO_USER-}${BAREBOOT_OFFERED-}" ]; then
      export BAREBOOT_OFFERED=1
      /usr/local/bin/bareboot-repair --ask
    fi
    ;;
esac
