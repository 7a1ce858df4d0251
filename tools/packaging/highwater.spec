# build-rpm defines highwater_version and tarball. The tarball's programs are stripped already.
%global __os_install_post %{nil}
%global _build_id_links none

Name: highwater
Version: %{highwater_version}
Release: 1
Summary: Batch runner and host guard that stay within memory
License: Unspecified
# The libraries that it carries are for its own programs only.
AutoReqProv: no
Requires: glibc >= 2.31

%description
highwater runs memory-hungry jobs and builds in parallel, and keeps them within
a memory budget. highwaterd guards a whole host, and stops the program that is
growing before the kernel's OOM killer acts. It is installed disabled.

%install
mkdir -p %{buildroot}/usr
tar -xf "%{_sourcedir}/%{tarball}" -C %{buildroot}/usr --strip-components 1 --no-same-owner
install -Dm644 -t %{buildroot}/usr/lib/systemd/system "%{_sourcedir}/tools/packaging/highwaterd.service"
install -Dm644 -t %{buildroot}/etc "%{_sourcedir}/tools/packaging/highwater.conf"

%post
if [ -d /run/systemd/system ]; then
	systemd-tmpfiles --create highwater.conf || :
	systemctl daemon-reload || :
	systemctl try-restart highwaterd.service || :
fi

%preun
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then
	systemctl disable --now highwaterd.service || :
fi

%files
%config(noreplace) /etc/highwater.conf
/usr/bin/highwater
/usr/sbin/highwaterd
/usr/lib/highwater
/usr/lib/systemd/system/highwaterd.service
/usr/lib/tmpfiles.d/highwater.conf
/usr/share/bash-completion/completions/*
%doc /usr/share/doc/highwater
%doc /usr/share/man/man*/*
