# What the CUDA build of PyTorch in $(SIM_TORCH) needs beside the simulated driver and runtime.
# A job meets it with LD_LIBRARY_PATH=$(BUILD)/sim:$(SIM_PYTORCH) PYTHONPATH=$(SIM_PYTORCH)/site.
SIM_PYTORCH := $(BUILD)/sim/pytorch
PYTORCH_SIMULATED := $(addprefix $(SIM_PYTORCH)/,libcublas.so.13 libcublasLt.so.13 libcudnn.so.9)
PYTORCH_EMPTY := $(addprefix $(SIM_PYTORCH)/,libcufft.so.12 libcufile.so.0 libcurand.so.10 \
	libcusolver.so.12 libcusparse.so.12 libcusparseLt.so.0 libnvrtc.so.13 \
	libnvshmem_host.so.3)
PYTORCH_PRODUCT := $(addprefix tests/sim/libraries/,product.c product.h) \
	$(BUILD)/sim/libcudart_static.a
PYTORCH_STACK := $(PYTORCH_SIMULATED) $(PYTORCH_EMPTY) $(SIM_PYTORCH)/site

ifneq ($(wildcard $(SIM_TORCH)/installed.txt),)
TEST_PROGRAMS += $(PYTORCH_STACK)
endif

.PHONY: sim-pytorch
sim-pytorch: sim $(PYTORCH_STACK)

$(SIM_PYTORCH)/site: $(SIM_TORCH)/installed.txt
	@mkdir -p $(@D)
	ln -sfn $(abspath $(SIM_TORCH)) $@

$(SIM_PYTORCH)/libcublas.so.13: tests/sim/libraries/blas.c $(PYTORCH_PRODUCT)
$(SIM_PYTORCH)/libcublasLt.so.13: tests/sim/libraries/blas_lt.c $(PYTORCH_PRODUCT)
$(SIM_PYTORCH)/libcudnn.so.9: tests/sim/libraries/dnn.c
$(PYTORCH_SIMULATED):
	@mkdir -p $(@D)
	$(sim_link) $(filter %.a,$^) -Wl,--default-symver

$(SIM_PYTORCH)/libabsent.so: tests/sim/libraries/absent.sh $(SIM_TORCH)/installed.txt \
		$(PYTORCH_SIMULATED) \
		$(addprefix $(BUILD)/sim/,libcuda.so.1 libcudart.so.13 libcupti.so.13 libnccl.so.2)
	$< $(SIM_TORCH)/torch/lib $(filter $(BUILD)/sim/%,$^) >$(@:.so=.c)
	$(CC) -fPIC -shared $(@:.so=.c) -o $@ -Wl,-soname,$(@F)

# The loader wants each library to declare its version, but takes the functions from any.
$(PYTORCH_EMPTY): | $(SIM_PYTORCH)/libabsent.so
	echo '$(if $(findstring nvshmem,$(@F)),NVSHMEM,$(@F)) {};' >$@.map
	$(CC) -shared -o $@ -Wl,-soname,$(@F),--version-script=$@.map,--no-as-needed $|
