STACK_FOLDER := $(BUILD)/stacks
STACK_PROGRAMS := $(addprefix $(STACK_FOLDER)/,list job first.so second.so stuck.so embed pythons)
TEST_PROGRAMS += $(STACK_PROGRAMS)
ASAN_PROGRAMS += stacks/list

.PHONY: stack-programs $(STACK_FOLDER)/pythons
stack-programs: $(STACK_PROGRAMS)

$(STACK_PROGRAMS): | $(STACK_FOLDER)

$(STACK_FOLDER):
	mkdir -p $@

$(STACK_FOLDER)/list: $(BUILD)/obj/tests/stacks/list.o \
		$(filter-out $(BUILD)/obj/trace/cli/%,$(COMMAND_OBJECTS))
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) $^ -o $@ $(COMMAND_LIBRARIES)

# The tests know these programs' frames, so CFLAGS has no say.
KNOWN_FRAMES := -O2 -g -Wall -Wextra $(WERROR) -Wl,--build-id

$(STACK_FOLDER)/job: tests/stacks/job.cc $(BUILD)/sim/libcuda.so.1
	$(CXX) -isystem $(CUDA_INCLUDE) $(KNOWN_FRAMES) -pthread $^ -o $@ -ldl

$(STACK_FOLDER)/first.so: tests/stacks/plugin.c
	$(CC) $(KNOWN_FRAMES) -fPIC -shared $< -o $@

$(STACK_FOLDER)/second.so: tests/stacks/plugin.c
	$(CC) $(KNOWN_FRAMES) -fPIC -shared -DNAME=in_second -DFRAME=512 $< -o $@

$(STACK_FOLDER)/stuck.so: tests/stacks/stuck.c
	$(CC) $(KNOWN_FRAMES) -fPIC -shared $< -o $@

$(STACK_FOLDER)/embed: tests/stacks/embed.c
	$(CC) $(KNOWN_FRAMES) $< -o $@ -ldl

$(STACK_FOLDER)/pythons:
	@ln -sfn $(abspath $(or $(PYTHONS),absent)) $@
