# `deploy/package rpm` fills in the version and builds this.
# It uses only rpm's own macros, so that the same steps run on RHEL and in the tests.
Name: twinsm
Version: @VERSION@
Release: 1%{?dist}
Summary: InfiniBand subnet manager that runs as a pair
License: No licence has been chosen
Source0: twinsm-%{version}.tar.gz

BuildRequires: cmake >= 3.20
BuildRequires: gcc
BuildRequires: glib2-devel >= 2.68
BuildRequires: gnutls-devel
BuildRequires: help2man
BuildRequires: jansson-devel
BuildRequires: libmicrohttpd-devel
BuildRequires: libuv-devel
BuildRequires: ninja-build
BuildRequires: pkgconf-pkg-config
BuildRequires: protobuf-c-compiler
BuildRequires: protobuf-c-devel
BuildRequires: rdma-core-devel
BuildRequires: sqlite-devel
BuildRequires: systemd-devel
# GLib does not version its symbols, so rpm cannot find this out.
Requires: glib2 >= 2.68
Requires(post): systemd
Requires(preun): systemd
Requires(postun): systemd
Suggests: infiniband-diags

%description
twinsm is a subnet manager and subnet administrator for two head nodes.
Either can fail, and the hosts carry on with the same LIDs, routes and
multicast groups. It reads OpenSM's configuration files.

Installing this package does not start or enable it.

%prep
%setup -q

%build
%set_build_flags
cmake -S . -B build -G Ninja -DCMAKE_INSTALL_PREFIX=%{_prefix}
cmake --build build %{?_smp_mflags}

%install
DESTDIR=%{buildroot} cmake --install build

%post
# When a manager starts is for the administrator to say, at an upgrade too.
systemd-sysusers twinsm.conf
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || :
fi

%preun
# Disabled too, or a later installation would start a manager at the next boot.
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then
	systemctl stop twinsm.service 'twinsm@*.service' twinsm-observer.service 'twinsm-observer@*.service' || :
	systemctl --quiet disable twinsm.service twinsm@.service twinsm-observer.service twinsm-observer@.service || :
fi

%postun
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || :
fi

%files
%{_bindir}/twinsmctl
%{_sbindir}/twinsm
%{_prefix}/lib/systemd/system/twinsm.service
%{_prefix}/lib/systemd/system/twinsm@.service
%{_prefix}/lib/systemd/system/twinsm-observer.service
%{_prefix}/lib/systemd/system/twinsm-observer@.service
%{_prefix}/lib/sysusers.d/twinsm.conf
%{_datadir}/bash-completion/completions/twinsm
%{_datadir}/bash-completion/completions/twinsmctl
%{_datadir}/twinsm
%{_mandir}/man8/twinsm.8*
%{_mandir}/man8/twinsmctl.8*
%doc %{_datadir}/doc/twinsm
