# shellcheck shell=bash
# How a fresh Debian 12 gets from a checkout to binaries. Sourced from the root of the checkout.

BUILD_PACKAGES=(
	cmake gcc help2man libc6-dev libglib2.0-dev libgnutls28-dev libibumad-dev libibverbs-dev
	libjansson-dev libmicrohttpd-dev libprotobuf-c-dev libsqlite3-dev libsystemd-dev libuv1-dev
	ninja-build pkgconf protobuf-c-compiler
)
# For a build with tests. Never add opensm: installing it starts a subnet manager on every port.
# shellcheck disable=SC2034
SIMULATOR_PACKAGES=(
	ibsim-utils infiniband-diags libcmocka-dev libibmad-dev libopensm-dev libumad2sim0
	libwrap0 python3
)
# shellcheck disable=SC2034
PACKAGING_PACKAGES=(build-essential debhelper)
# shellcheck disable=SC2034
RPM_PACKAGES=(binutils file rpm)

is_installed() {
	[[ $(dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null) =~ (^|$'\n')installed ]]
}

as_root() {
	((EUID == 0)) || set -- sudo "$@"
	"$@"
}

apt_get_as_root() {
	as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@"
}

# install_packages [EXTRA...]: what the build needs, and the extras. Root only if one is missing.
install_packages() {
	local package missing=()

	for package in "${BUILD_PACKAGES[@]}" "$@"; do
		is_installed "$package" || missing+=("$package")
	done
	((${#missing[@]})) || return 0
	echo "Installing ${missing[*]}"
	apt_get_as_root update
	apt_get_as_root install --no-install-recommends "${missing[@]}" >/dev/null
}

# unpack_package NAME: into build/unpacked, for a package that would start a service if installed.
unpack_package() (
	[[ ! -d build/unpacked/usr/share/doc/$1 ]] || exit 0
	echo "Unpacking $1"
	mkdir -p build/unpacked
	cd build/unpacked || exit
	apt_get_as_root update
	apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$1"
	dpkg-deb --extract "$1"_*.deb .
	rm "$1"_*.deb
)

# configure FOLDER [CMAKE_OPTION...]
configure() {
	cmake -S . -B "$1" -G Ninja --log-level=WARNING "${@:2}"
}

# The programs as they are installed, in build/lto, and beside them the other targets named.
build_with_lto() {
	configure build/lto -DTWINSM_TESTS=ON -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON
	ninja -C build/lto twinsm twinsmctl "$@"
}

# configure_sanitized FOLDER SANITIZERS [CMAKE_OPTION...]
# This compiles in half the time of -O2 -g, and a report still names its lines.
configure_sanitized() {
	configure "$1" -DTWINSM_TESTS=ON -DTWINSM_SANITIZE="$2" -DCMAKE_BUILD_TYPE=Debug \
		-DCMAKE_C_FLAGS_DEBUG='-O1 -g1' "${@:3}"
}
