# Each target installs what it lacks, and says so. XS_SERVER=/path/to/valkey-server chooses the server.

LIBRARY := libxstreams.$(if $(filter Darwin,$(shell uname -s)),dylib,so)
TARGET_DIR := $(abspath $(or $(CARGO_TARGET_DIR),target))
MODULE := $(TARGET_DIR)/release/$(LIBRARY)
SHELL_SCRIPTS := $(wildcard scripts/*.sh) .ci/run
PREFIX ?= /usr/local
INSTALLED := $(PREFIX)/lib/xstreams/$(LIBRARY)
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= $(basename $(notdir $(wildcard fuzz/targets/*.rs)))
# Starts a recipe line that needs a server.
WITH_SERVER := XS_SERVER="$$(scripts/setup.sh server)" && export XS_SERVER &&
MATRIX := faults::matrix:: faults::agreement::
LONG_SOAK := XS_SOAK=long XS_MODULE="$(MODULE)" timeout 40m cargo test --locked --test soak -- --nocapture

.PHONY: build libclang demo run lint test test-redis test-clients test-all soak test-valgrind bench
.PHONY: soak-matrix install dist test-package fuzz
.NOTPARALLEL:

build: libclang
	cargo build --release --locked

libclang:
	@scripts/setup.sh libclang

# Builds only what is missing or stale, so `make && sudo make install` works where root has no Rust.
install: $(MODULE)
	install -d "$(DESTDIR)$(dir $(INSTALLED))"
	install -m 755 "$(MODULE)" "$(DESTDIR)$(INSTALLED)"
	@echo "Add this line to the server's configuration:"
	@echo "loadmodule $(INSTALLED)"

$(MODULE): Cargo.toml Cargo.lock build.rs $(shell find src -type f)
	$(MAKE) build
	@touch "$@"

dist: build
	@scripts/dist.sh "$(MODULE)"

demo: build
	@$(WITH_SERVER) scripts/demo.sh "$(MODULE)"

run: build
	@$(WITH_SERVER) PORT="$(PORT)" scripts/run.sh "$(MODULE)" $(ARGS)

lint: libclang
	@scripts/setup.sh rust-lints
	cargo fmt --all --check
	cargo clippy --locked --workspace --no-default-features --all-targets -- -D warnings
	shellcheck="$$(scripts/setup.sh shellcheck)" && "$$shellcheck" --external-sources $(SHELL_SCRIPTS)

test: lint
	$(WITH_SERVER) cargo test --locked

# The server tests on each supported Redis, and the matrix of settings on the newest.
test-redis: libclang
	@for version in 8.8 7.2 7.0; do \
		XS_SERVER="$$(scripts/setup.sh release redis $$version)" && export XS_SERVER && \
		echo "Testing on Redis $$version" && cargo test --locked --test server || exit; \
	done
	XS_SERVER="$$(scripts/setup.sh release redis 8.8)" && export XS_SERVER && \
		cargo test --locked --test soak -- $(MATRIX)

# Real clients and frameworks in drop-in mode, and the examples.
test-clients: libclang
	cargo build --locked --lib --examples
	$(WITH_SERVER) scripts/test-clients.sh "$(TARGET_DIR)/debug" $(LIBRARY) $(ARGS)

test-all:
	server="$$(scripts/setup.sh release valkey 9.1)" && $(MAKE) test test-clients XS_SERVER="$$server"
	$(MAKE) test-redis

# The long version of tests/soak, on the optimised module. XS_SEED=n changes its choices.
soak: build
	$(WITH_SERVER) $(LONG_SOAK) $(or $(ARGS),$(addprefix --skip ,$(MATRIX)))
	$(if $(ARGS),,$(MAKE) soak-matrix)

soak-matrix: build
	@for release in "valkey 9.1" "redis 8.8"; do \
		XS_SERVER="$$(scripts/setup.sh release $$release)" && export XS_SERVER && \
		echo "The matrix on $$release" && $(LONG_SOAK) $(MATRIX) || exit; \
	done

# By default, the tests in which memory changes hands between the server, the module and their threads.
VALGRIND_TESTS := --test server --test soak -- races:: blocking_keys:: keyspace:: persistence::rdb persistence::dump --skip defragmentation
test-valgrind: libclang
	@scripts/setup.sh valgrind
	$(WITH_SERVER) scripts/valgrind.sh $(or $(ARGS),$(VALGRIND_TESTS))

# Builds and loads the module in each way that it is shipped. The crate and the clone hold what is committed.
test-package: build
	$(WITH_SERVER) scripts/test-package.sh "$(MODULE)"
	XS_SERVER="$$(scripts/setup.sh release redis 7.0.4)" && export XS_SERVER && scripts/test-old-server.sh "$(MODULE)"

# The code under test is safe Rust, so overflow checks and assertions do a sanitizer's work.
fuzz: export CARGO_PROFILE_RELEASE_LTO = false
fuzz: export CARGO_PROFILE_RELEASE_OPT_LEVEL = 2
fuzz: export CARGO_PROFILE_RELEASE_DEBUG = false
fuzz: libclang
	@fuzzer="$$(scripts/setup.sh cargo-fuzz)" && for target in $(FUZZ_TARGETS); do \
		"$$fuzzer" run --sanitizer none --codegen-units 16 --target-dir fuzz/target $$target -- \
			-max_total_time=$(FUZZ_SECONDS) -rss_limit_mb=1024 -timeout=60 -print_final_stats=1 || exit; \
	done

bench: build
	@$(WITH_SERVER) XS_MODULE="$(MODULE)" $(if $(DATA),DATA="$(DATA)") \
		cargo bench --locked --profile compare --bench compare -- $(ARGS)
