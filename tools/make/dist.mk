# `make dist` builds the tarball for glibc 2.31 and later. `make rpm` and `make image` pack it again.
# ARCH=arm64 or ARCH=amd64 cross-builds.

ARCH = $(shell dpkg --print-architecture)

.PHONY: dist rpm image

dist:
	@tools/install-deps build package $(if $(filter-out $(shell dpkg --print-architecture),$(ARCH)),cross-$(ARCH))
	@tools/packaging/build-dist $(ARCH)

rpm image: dist
	@tools/install-deps $@
	@tools/packaging/build-$@ $(ARCH)
