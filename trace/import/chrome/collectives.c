// The arguments that torch.profiler puts on NCCL's kernels, as collectives and communicators.
#include "trace/import/chrome/reader.h"
#include "trace/import/phrase.h"
#include "trace/model/tensor_types.h"

// Names come with and without underscores, as in "_allgather_base" and "all_gather". The first part
// that is found counts.
static const struct {
    const char *part;
    enum operation operation;
} operations[] = {
    {"allreduce", OPERATION_ALL_REDUCE},
    {"all_reduce", OPERATION_ALL_REDUCE},
    {"allgather", OPERATION_ALL_GATHER},
    {"all_gather", OPERATION_ALL_GATHER},
    {"reduce_scatter", OPERATION_REDUCE_SCATTER},
    {"alltoall", OPERATION_ALL_TO_ALL},
    {"all_to_all", OPERATION_ALL_TO_ALL},
    {"broadcast", OPERATION_BROADCAST},
    {"reduce", OPERATION_REDUCE},
    {"gather", OPERATION_GATHER},
    {"scatter", OPERATION_SCATTER},
    {"send", OPERATION_SEND},
    {"recv", OPERATION_RECEIVE},
};

static uint8_t operation_of(struct text name) {
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (text_holds(name, operations[i].part))
            return (uint8_t)operations[i].operation;
    return OPERATION_UNKNOWN;
}

// "[0, 1]" as "0,1". A long list is shortened with dots, and then tells nothing sure.
static struct text members_of(struct chrome_reader *reader) {
    struct text listed = event_text(&reader->event, ARG_GROUP_RANKS);
    uint32_t size = 0;
    LIST_RESERVE(reader->words, (size_t)listed.size + 1);
    if (text_holds(listed, "."))
        return text_of("");
    for (uint32_t i = 0; i < listed.size; i++)
        if ((listed.data[i] >= '0' && listed.data[i] <= '9') || listed.data[i] == ',')
            reader->words.items[size++] = listed.data[i];
    return (struct text){reader->words.items, size};
}

// A group's name is the same in all its members, but other groups may share it.
static uint32_t communicator_of(struct chrome_reader *reader, uint16_t device) {
    const struct chrome_event *event = &reader->event;
    struct part *part = reader->row->part;
    struct text name = event_text(event, event_has(event, ARG_GROUP) ? ARG_GROUP : ARG_GROUP_ID);
    struct text members = members_of(reader), label = event_text(event, ARG_GROUP_LABEL);
    uint64_t identity = dictionary_hash(name) * 31 + dictionary_hash(members);
    uint32_t size = (uint32_t)event_number(event, ARG_GROUP_SIZE).value;
    size_t index = idmap_add(&part->groups, identity + size);
    if (!label.size || text_is(label, "undefined"))
        label = name;
    if (index == part->communicators.count)
        *LIST_ADD(part->communicators) =
            (struct record_communicator){.number = (uint32_t)index + 1,
                                         .identity = name.size || members.size ? identity | 1 : 0,
                                         .size = size,
                                         .device = device,
                                         .label = dictionary_keep(&reader->rows.texts, label),
                                         .members = dictionary_keep(&reader->rows.texts, members)};
    return (uint32_t)index + 1;
}

void chrome_add_collective(struct chrome_reader *reader, const struct record_kernel *kernel) {
    const struct chrome_event *event = &reader->event;
    struct sink *sink = reader->row->part->sink;
    struct text type = event_text(event, ARG_ELEMENT_TYPE);
    struct element_type element = element_type_of_theirs(type);
    uint64_t count = greater(event_number(event, ARG_ELEMENTS_IN).value,
                             event_number(event, ARG_ELEMENTS_OUT).value);
    struct maybe peer = event_number(event, event_has(event, ARG_TO) ? ARG_TO : ARG_FROM);
    struct record_collective collective = {
        .correlation = kernel->correlation,
        .bytes = count * element.size_bytes,
        .communicator = communicator_of(reader, kernel->device),
        .peer = (uint32_t)peer.value + peer.known,
        .type = sink_name(sink, element.ours ? text_of(element.ours) : type),
        .operation = operation_of(event_text(event, ARG_COLLECTIVE))};
    sink_collective(sink, &collective);
}

void draft_collective(struct chrome_reader *reader, struct draft *draft) {
    if (!chrome_own_fields(reader, draft, RECORD_COLLECTIVE)) {
        draft_plain(reader, draft);
        return;
    }
    struct text type = event_text(&reader->event, ARG_ELEMENT_TYPE);
    const char *ours = element_type_of_theirs(type).ours;
    draft->record.collective.type = sink_name(reader->row->part->sink, ours ? text_of(ours) : type);
}

static struct maybe place_among(struct text members, uint64_t rank) {
    for (uint64_t place = 0; members.size; place++) {
        struct maybe member = phrase_take_number(&members);
        if (member.known && member.value == rank)
            return known(place);
        phrase_take(&members, ",");
    }
    return (struct maybe){0};
}

// A communicator's size stands only with the process's place in it.
void chrome_add_communicators(const struct part *part, struct maybe rank, struct maybe world_size) {
    for (size_t i = 0; i < part->communicators.count; i++) {
        struct record_communicator communicator = part->communicators.items[i];
        struct maybe place = place_among(communicator.members, rank.value);
        if (!place.known && world_size.known && communicator.size == world_size.value)
            place = rank;
        communicator.rank = (uint32_t)place.value;
        communicator.size = place.known && rank.known ? communicator.size : 0;
        sink_add(part->sink, RECORD_COMMUNICATOR, &communicator);
    }
}
