#!/usr/bin/env bats
# What is committed builds, installs and packages. Nothing is installed on this machine.
# shellcheck disable=SC2154,SC2016

load ../e2e/helpers
load ../e2e/builds

setup_file() {
	export CLONE=$BATS_FILE_TMPDIR/clone
	git -c safe.directory='*' clone -q "file://$ROOT" "$CLONE"
	make -s -C "$CLONE" deb
	mv "$CLONE"/build/*.deb "$BATS_FILE_TMPDIR/highwater.deb"
}

# runs_a_batch_and_a_build COMMAND...: the command is highwater, with whatever prefix it needs
runs_a_batch_and_a_build() {
	seq 200000 | tee a >b
	"$@" run --budget 150M --state state --output 'sorted/{}' -- sort -rn -o '{out}' '{}' ::: a b
	tac b | cmp - sorted/b

	c_project project
	chmod 777 project
	"$@" build --budget 150M --state state --summary summary -- make -s -j -C project
	summary_is '.done >= 5'
	project/program
}

@test "a clone runs a batch and a build" {
	runs_a_batch_and_a_build "$CLONE/build/highwater"
}

@test "the package runs a batch and a build" {
	dpkg-deb -x "$BATS_FILE_TMPDIR/highwater.deb" unpacked
	runs_a_batch_and_a_build unpacked/usr/bin/highwater
}

unpack_tarball() {
	tar -xf "$ROOT/$("$ROOT/tools/packaging/build-dist" amd64)" --one-top-level=dist --strip-components 1
}

@test "the tarball runs a batch and a build on Debian 11 and 13, without root" {
	for release in 11 13; do
		mkdir -m 777 "$WORK/$release"
		cd "$WORK/$release"
		unpack_tarball
		runs_a_batch_and_a_build "$ROOT/tools/debian/enter" "$release" "$PWD" dist/bin/highwater
	done
}

@test "the tarball needs no library but glibc 2.31, loads BPF, and has the licence of each library" {
	cp -a "$("$ROOT/tools/debian/unpack" --alone glibc-only 11 amd64 libc6)" root
	cd root
	unpack_tarball
	mkdir proc sys dev tmp
	cp /bin/busybox .
	run unshare --mount sh -c 'for shared in proc sys dev; do mount --rbind /$shared $shared; done
		chroot . /dist/sbin/highwaterd --version && chroot . /dist/bin/highwater exec --sensor bpf --mem 64M -- /busybox tail /dev/zero'
	[[ $status == 137 && $output == highwaterd*"past its cap"* ]]

	cd dist
	licences=(share/doc/highwater/licences/{lib*,zlib*})
	libraries=(lib/highwater/libraries/*)
	[[ -s share/doc/highwater/licences/libbpf-dev && -s share/doc/highwater/licences/common-licenses/LGPL-2.1 ]]
	((${#licences[@]} > ${#libraries[@]}))
}

@test "rpm installs the package in a root of its own, where it runs and samples a stack, and erases it" {
	make -s -C "$ROOT" rpm >made
	rpm=(rpm --root "$WORK/root" --nodeps --noscripts)
	"${rpm[@]}" --install "$ROOT/$(tail -n 1 made)"
	grep -q '^ExecStart=/usr/sbin/highwaterd' root/usr/lib/systemd/system/highwaterd.service
	[[ $(rpm --root "$WORK/root" --query --configfiles highwater) == /etc/highwater.conf ]]
	runs_a_batch_and_a_build root/usr/bin/highwater
	run -1 root/usr/bin/highwater run --mem 40M -- hog ramp {} 2 ::: 3000
	[[ $(root/usr/bin/highwater failures) == *"step_ramp (hog)"* ]]

	"${rpm[@]}" --erase highwater
	[[ -z $(find root -name 'highwater*') ]]
}

@test "a clone installs under PREFIX in DESTDIR, and uninstalls" {
	make -s -C "$CLONE" install "DESTDIR=$WORK/a root" PREFIX=/opt/hw
	cd "a root/opt/hw"
	[[ $(bin/highwater --version) == "highwater "* && $(sbin/highwaterd --version) == highwaterd* ]]
	grep -q '^ExecStart=/opt/hw/sbin/highwaterd' lib/systemd/system/highwaterd.service
	MANPATH=$PWD/share/man man -w highwater highwaterd highwater.conf
	[[ -s share/bash-completion/completions/highwaterd && -s share/doc/highwater/docs/running.md ]]

	make -s -C "$CLONE" uninstall "DESTDIR=$WORK/a root" PREFIX=/opt/hw
	[[ -z $(find "$WORK/a root" ! -type d) ]]
}

@test "the package runs a batch with BPF, with no checkout in sight" {
	dpkg-deb -x "$BATS_FILE_TMPDIR/highwater.deb" unpacked
	seq 1500000 | tee a b c >d
	# shellcheck disable=SC2016
	run --separate-stderr unshare --mount sh -c 'for hidden in "$0" "$1" /usr/include; do mount -t tmpfs none "$hidden"; done
		PATH=$PWD/unpacked/usr/bin:/usr/bin
		highwater run --config unpacked/etc/highwater.conf --sensor bpf --budget 150M -j 4 --summary summary \
			--output "sorted/{}" -- sort -rn -S 100M -o {out} {} ::: a b c d' "$CLONE" "$ROOT"
	((status == 0))
	summary_is '.sensor == "bpf" and .done == 4'
	tac d | cmp - sorted/d
}

@test "the package neither enables nor starts the daemon" {
	dpkg-deb -R "$BATS_FILE_TMPDIR/highwater.deb" unpacked
	[[ -s unpacked/lib/systemd/system/highwaterd.service && -z $(find unpacked -name '*.wants') ]]
	run -1 grep -E '^[^#]* (enable|start|restart|preset) ' unpacked/DEBIAN/{postinst,prerm,postrm}
}

@test "dpkg installs and purges the package, in a root of its own" {
	mkdir -p root/var/lib/dpkg
	dpkg=(dpkg --root "$WORK/root" --log /dev/null --force-script-chrootless --force-depends)
	"${dpkg[@]}" --install "$BATS_FILE_TMPDIR/highwater.deb"
	[[ -x root/usr/sbin/highwaterd && -s root/etc/highwater.conf && ! -e root/etc/systemd ]]

	mkdir -p root/etc/systemd/system/multi-user.target.wants
	ln -s /lib/systemd/system/highwaterd.service root/etc/systemd/system/multi-user.target.wants
	"${dpkg[@]}" --purge highwater
	[[ -z $(find root -name 'highwater*') ]]
}

@test "lintian finds no error but the missing copyright file" {
	run lintian --allow-root --fail-on error --suppress-tags no-copyright-file "$BATS_FILE_TMPDIR/highwater.deb"
	((status == 0))
}
