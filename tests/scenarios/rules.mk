# The scenarios' jobs. They name their libraries by soname and have no rpath, so the same binaries
# run on the simulated stack and on a real one.
JOBS := $(BUILD)/scenarios
JOB_DRIVER := $(BUILD)/sim/libcuda.so.1
JOB_PROGRAMS := $(addprefix $(JOBS)/,script)
TEST_PROGRAMS += $(JOB_PROGRAMS)

SANITIZED_JOBS := scenarios/script sim/libcupti.so.13 sim/libnvidia-ml.so.1
ASAN_PROGRAMS += $(SANITIZED_JOBS)
TSAN_PROGRAMS += $(SANITIZED_JOBS)

job_link = $(CC) $(ALL_CFLAGS) $(filter-out %.h,$^) -o $@ -ldl

.PHONY: jobs
jobs: $(JOB_PROGRAMS)

$(JOB_PROGRAMS): $(wildcard tests/scenarios/*/*.h) | $(JOBS)

$(JOBS):
	mkdir -p $@

$(JOBS)/script: $(wildcard tests/scenarios/script/*.c) $(JOB_DRIVER)
	$(job_link)
