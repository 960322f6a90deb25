# The simulated CUDA stack. A job meets it with LD_LIBRARY_PATH=$(SIM).
SIM := $(BUILD)/sim
SIM_HEADERS := $(wildcard tests/sim/*.h tests/sim/*/*.h)
SIM_RUNTIME := $(wildcard tests/sim/runtime/*.c)
SIM_LIBRARIES := $(addprefix $(SIM)/,libcuda.so.1 libcudart.so.13 libcudart.so.12 \
	libcudart_static.a libcupti.so.13 libnvidia-ml.so.1 libnccl.so.2 libdisk.so)
TEST_PROGRAMS += $(SIM_LIBRARIES)

sim_link = $(CC) $(ALL_CFLAGS) -shared $(filter %.c,$^) -o $@ \
	-Wl,-soname,$(@F),-Bsymbolic $(if $(filter libcudart%,$(@F)),,-z nodelete) -ldl

.PHONY: sim
sim: $(SIM_LIBRARIES)

$(SIM_LIBRARIES): $(SIM_HEADERS) | $(SIM)

$(SIM):
	mkdir -p $@

$(SIM)/libcuda.so.1: $(wildcard tests/sim/driver/*.c)
	$(sim_link)

$(SIM)/libcupti.so.13: $(wildcard tests/sim/cupti/*.c)
	$(sim_link) -Wl,--default-symver

$(SIM)/libcudart.so.13: $(SIM_RUNTIME)
	$(sim_link) -Wl,--default-symver -DRUNTIME_VERSION=13000

$(SIM)/libcudart.so.12: $(SIM_RUNTIME)
	$(sim_link) -Wl,--default-symver -DRUNTIME_VERSION=12080

$(SIM)/libcudart_static.a: $(SIM_RUNTIME)
	$(CC) $(ALL_CFLAGS) -DRUNTIME_STATIC -r -nostdlib $(SIM_RUNTIME) -o $(@:.a=.o)
	$(AR) rcs $@ $(@:.a=.o)

$(SIM)/libnvidia-ml.so.1: tests/sim/nvml.c
	$(sim_link)

$(SIM)/libnccl.so.2: $(wildcard tests/sim/nccl/*.c)
	$(sim_link)

$(SIM)/libdisk.so: tests/sim/disk.c
	$(sim_link)

TEST_PROGRAMS += $(SIM)/client
$(SIM)/client: tests/sim/client.c tests/scenarios/jobs/check.h $(SIM)/libcuda.so.1 \
		$(SIM)/libcupti.so.13
	$(CC) $(ALL_CFLAGS) $(filter-out %.h,$^) -o $@ -ldl
