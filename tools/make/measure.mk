# Benchmarks, and the long checks that try to break highwater.

.PHONY: bench

bench:
	@tools/install-deps build test bench
	@$(MAKE) -s -j$$(nproc) test-programs
	@tools/bench-overshoot
	@tools/bench-admission
	@tools/bench-batch
