# shellcheck shell=bash
# How a fresh Debian 12 gets from a checkout to binaries. Sourced from the root of the checkout.

BUILD_PACKAGES=(
	gcc libc6-dev cmake ninja-build pkgconf protobuf-c-compiler libprotobuf-c-dev libglib2.0-dev
	libgnutls28-dev libibumad-dev libjansson-dev libmicrohttpd-dev libsqlite3-dev libsystemd-dev
	libuv1-dev
)
# Never add opensm: installing it starts a subnet manager on every port of the machine.
SIMULATOR_PACKAGES=(ibsim-utils libumad2sim0 infiniband-diags python3)

is_installed() {
	[[ $(dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null) =~ (^|$'\n')installed ]]
}

# install_packages [EXTRA...]: all of the above, and the extras. Root is needed only if one is missing.
install_packages() {
	local package missing=() as_root=()

	for package in "${BUILD_PACKAGES[@]}" "${SIMULATOR_PACKAGES[@]}" "$@"; do
		is_installed "$package" || missing+=("$package")
	done
	((${#missing[@]})) || return 0
	((EUID == 0)) || as_root=(sudo)
	echo "Installing ${missing[*]}"
	"${as_root[@]}" apt-get update -qq
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
		apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# configure FOLDER [CMAKE_OPTION...]
configure() {
	cmake -S . -B "$1" -G Ninja --log-level=WARNING "${@:2}"
}
