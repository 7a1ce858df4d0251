# `make dist` builds the tarball for glibc 2.31 and later. ARCH=arm64 or ARCH=amd64 cross-builds.

ARCH = $(shell dpkg --print-architecture)

.PHONY: dist

dist:
	@tools/install-deps build package $(if $(filter-out $(shell dpkg --print-architecture),$(ARCH)),cross-$(ARCH))
	@tools/packaging/build-dist $(ARCH)
