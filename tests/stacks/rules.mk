STACK_FOLDER := $(BUILD)/stacks
STACK_PROGRAMS := $(addprefix $(STACK_FOLDER)/,list)
TEST_PROGRAMS += $(STACK_PROGRAMS)
ASAN_PROGRAMS += stacks/list

.PHONY: stack-programs
stack-programs: $(STACK_PROGRAMS)

$(STACK_FOLDER)/list: $(BUILD)/obj/tests/stacks/list.o \
		$(filter-out $(BUILD)/obj/trace/cli/%,$(COMMAND_OBJECTS))
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) $^ -o $@ $(COMMAND_LIBRARIES)
