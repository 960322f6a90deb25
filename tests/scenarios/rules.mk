# The scenarios' jobs. They name their libraries by soname and have no rpath, so the same binaries
# run on the simulated stack and on a real one.
JOB_FOLDER := $(BUILD)/scenarios
JOB_DRIVER := $(BUILD)/sim/libcuda.so.1
JOB_PROGRAMS := $(addprefix $(JOB_FOLDER)/,script routes routes-per-thread lookups exceptions \
	runtime-shared runtime-per-thread runtime-static plugin-12.so plugin-13.so \
	interposer.so interposer-dlsym.so machine.so profiler-link.so profiler-dlsym.so constructor.so)
JOB_PROGRAMS += $(addprefix $(JOB_FOLDER)/,libc10.so libc10_cuda.so owner.so nccl-user.so \
	allocator.so blocks blocks-asan interposer-dlvsym.so slow-ends.so)
TEST_PROGRAMS += $(JOB_PROGRAMS)

SANITIZED_JOBS := scenarios/script scenarios/libc10_cuda.so sim/libcupti.so.13 sim/libnvidia-ml.so.1 \
	sim/libnccl.so.2
ASAN_PROGRAMS += $(SANITIZED_JOBS)
TSAN_PROGRAMS += $(SANITIZED_JOBS)

PER_THREAD := -DCUDA_API_PER_THREAD_DEFAULT_STREAM
job_link = $(CC) $(ALL_CFLAGS) $(filter-out %.h,$^) -o $@ -ldl

.PHONY: jobs
jobs: $(JOB_PROGRAMS)

$(JOB_PROGRAMS): $(wildcard tests/scenarios/*/*.h) preload/gpushim.h | $(JOB_FOLDER)

$(JOB_FOLDER):
	mkdir -p $@

$(JOB_FOLDER)/script: $(wildcard tests/scenarios/script/*.c) $(JOB_DRIVER)
	$(job_link)

$(JOB_FOLDER)/routes: tests/scenarios/jobs/routes.c $(JOB_DRIVER)
	$(job_link)

$(JOB_FOLDER)/routes-per-thread: tests/scenarios/jobs/routes.c $(JOB_DRIVER)
	$(job_link) $(PER_THREAD)

$(JOB_FOLDER)/lookups: tests/scenarios/jobs/lookups.c
	$(job_link)

$(JOB_FOLDER)/exceptions: tests/scenarios/jobs/exceptions.cc $(JOB_DRIVER)
	$(CXX) -I. -isystem $(CUDA_INCLUDE) -Wall -Wextra $(CFLAGS) $(filter-out %.h,$^) -o $@

$(JOB_FOLDER)/runtime-shared: tests/scenarios/jobs/runtime.c $(BUILD)/sim/libcudart.so.13
	$(job_link)

$(JOB_FOLDER)/runtime-per-thread: tests/scenarios/jobs/runtime.c $(BUILD)/sim/libcudart.so.13
	$(job_link) $(PER_THREAD)

$(JOB_FOLDER)/runtime-static: tests/scenarios/jobs/runtime.c $(BUILD)/sim/libcudart_static.a
	$(job_link)

$(JOB_FOLDER)/plugin-%.so: tests/scenarios/jobs/runtime.c $(BUILD)/sim/libcudart.so.%
	$(job_link) -shared -DPLUGIN

$(JOB_FOLDER)/interposer.so: tests/scenarios/jobs/interposer.c
	$(job_link) -shared

$(JOB_FOLDER)/interposer-dlsym.so: tests/scenarios/jobs/interposer.c
	$(job_link) -shared -O2 -DWRAP_DLSYM

$(JOB_FOLDER)/interposer-dlvsym.so: tests/scenarios/jobs/interposer.c
	$(job_link) -shared -O2 -DWRAP_DLSYM -DBY_VERSION

$(JOB_FOLDER)/profiler-link.so: tests/scenarios/jobs/profiler.c $(BUILD)/sim/libcupti.so.13
	$(job_link) -shared

$(JOB_FOLDER)/profiler-dlsym.so: tests/scenarios/jobs/profiler.c
	$(job_link) -shared -DBY_DLSYM

$(JOB_FOLDER)/constructor.so: tests/scenarios/jobs/constructor.c $(JOB_DRIVER)
	$(job_link) -shared

$(JOB_FOLDER)/machine.so: tests/scenarios/jobs/machine.c
	$(job_link) -shared

$(JOB_FOLDER)/libc10.so: tests/scenarios/jobs/c10.c
	$(job_link) -shared -Wl,-soname,$(@F)

$(JOB_FOLDER)/libc10_cuda.so: tests/scenarios/jobs/c10_cuda.c $(JOB_FOLDER)/libc10.so $(JOB_DRIVER)
	$(job_link) -shared '-Wl,-rpath,$$ORIGIN'

$(JOB_FOLDER)/owner.so: tests/scenarios/jobs/owner.c $(JOB_DRIVER)
	$(job_link) -shared

$(JOB_FOLDER)/nccl-user.so: tests/scenarios/jobs/nccl_user.c $(BUILD)/sim/libnccl.so.2 $(JOB_DRIVER)
	$(job_link) -shared

$(JOB_FOLDER)/allocator.so: tests/scenarios/jobs/allocator.c $(JOB_DRIVER)
	$(job_link) -shared

$(JOB_FOLDER)/slow-ends.so: tests/scenarios/jobs/slow_ends.c
	$(job_link) -shared

$(JOB_FOLDER)/blocks: tests/scenarios/jobs/blocks.c $(BUILD)/sim/libcudart.so.13
	$(job_link)

$(JOB_FOLDER)/blocks-asan: tests/scenarios/jobs/blocks.c $(BUILD)/sim/libcudart.so.13
	$(job_link) -fsanitize=address
