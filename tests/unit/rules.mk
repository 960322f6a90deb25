# $(call unit_test,NAME,SOURCES,SANITISERS) builds tests/unit/NAME_test.c with those sources, and
# has test_unit.py run each of its cases under each sanitiser.
define UNIT_RULES
$(BUILD)/unit/$(1)_test: $(call objects,tests/unit/$(1)_test.c tests/unit/unit.c $(2))
	@mkdir -p $$(@D)
	$$(CC) $$(ALL_CFLAGS) $$(LDFLAGS) $$^ -o $$@ -lcmocka -l:libzstd.a
UNIT_PROGRAMS += $(addsuffix /unit/$(1)_test,$(3))
endef
unit_test = $(eval $(UNIT_RULES))

UNIT_COMMON := trace/common/*.c
UNIT_FORMAT := trace/format/*.c tests/unit/sample.c
UNIT_PAIRS := $(UNIT_COMMON) $(addprefix trace/model/,pairs.c heap.c failure.c progress.c text.c)

$(call unit_test,glob,$(UNIT_COMMON),asan)
$(call unit_test,units,$(UNIT_COMMON),asan)
$(call unit_test,spans,$(UNIT_COMMON),asan)
$(call unit_test,settings,$(UNIT_COMMON),asan)
$(call unit_test,message,$(UNIT_COMMON),asan)
$(call unit_test,secrets,$(UNIT_COMMON),asan)
$(call unit_test,pairs,$(UNIT_PAIRS),asan)
$(call unit_test,windows,$(UNIT_PAIRS) $(addprefix trace/model/,windows.c dictionary.c idmap.c),asan)
$(call unit_test,round_trip,$(UNIT_FORMAT),asan)
$(call unit_test,rounding,$(UNIT_FORMAT),asan)
$(call unit_test,damage,$(UNIT_FORMAT),asan)
$(call unit_test,payload,$(UNIT_FORMAT),asan)
$(call unit_test,ring,collector/base/ring.c collector/base/slots.c collector/base/bell.c,asan tsan)
$(call unit_test,patient_lock,collector/base/patient_lock.c collector/base/bell.c,asan tsan)
$(call unit_test,starts,collector/cuda/starts.c,asan)
$(call unit_test,ledger,$(addprefix collector/,memory/ledger.c memory/packed.c base/slots.c),asan tsan)
$(call unit_test,phase_log,$(UNIT_COMMON) $(addprefix collector/,steps/phase_log.c steps/events.c \
	calls/threads.c calls/ticks.c base/proc.c base/ring.c base/slots.c base/bell.c),asan)

ASAN_PROGRAMS += $(patsubst asan/%,%,$(filter asan/%,$(UNIT_PROGRAMS)))
TSAN_PROGRAMS += $(patsubst tsan/%,%,$(filter tsan/%,$(UNIT_PROGRAMS)))

$(BUILD)/unit/programs.txt: tests/unit/rules.mk
	@mkdir -p $(@D)
	printf '%s\n' $(UNIT_PROGRAMS) >$@

$(BUILD)/unit/describe: $(call objects,tests/unit/describe.c $(UNIT_COMMON) trace/format/schema.c)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) $^ -o $@

$(BUILD)/unit/write_sample: $(call objects,tests/unit/write_sample.c tests/unit/unit.c $(UNIT_FORMAT))
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) $^ -o $@ -lcmocka -l:libzstd.a

TEST_PROGRAMS += $(addprefix $(BUILD)/unit/,programs.txt describe write_sample)
