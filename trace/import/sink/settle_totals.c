#include "trace/import/sink/settle_totals.h"

static void end_step(struct settled_totals *totals) {
    struct record_step *step = &totals->step;
    step->launches = greater(step->launches, totals->step_launches);
    step->sync_ns = greater(step->sync_ns, totals->step_sync_ns);
    step->allocated_bytes =
        totals->gpus.peak.device ? totals->gpus.allocated_bytes : step->allocated_bytes;
    step->host_bytes = totals->host_bytes.known ? totals->host_bytes.value : step->host_bytes;
    step->flags |= totals->gpus.peak.device ? STEP_TENSORS : 0;
    step->flags |= totals->host_bytes.known ? STEP_HOST_TENSORS : 0;
    *LIST_ADD(totals->steps) = *step;
    totals->in_step = false;
}

void settle_totals_reach(struct settled_totals *totals, uint64_t time_ns) {
    if (totals->in_step && time_ns - totals->step.start_ns >= totals->step.duration_ns)
        end_step(totals);
}

// Steps must not overlap. One inside another is the same step on another thread, or a part of it.
void settle_totals_step(struct settled_totals *totals, const struct record_step *step) {
    struct record_step *open = &totals->step;
    if (totals->in_step) {
        uint64_t open_end_ns = open->start_ns + open->duration_ns;
        if (step->number == open->number || step->start_ns + step->duration_ns <= open_end_ns) {
            totals->overlapping_steps++;
            return;
        }
        open->duration_ns = step->start_ns - open->start_ns;
        end_step(totals);
    }
    *open = *step;
    open->peak_allocated_bytes = greater(step->peak_allocated_bytes, totals->gpus.allocated_bytes);
    open->peak_reserved_bytes = greater(step->peak_reserved_bytes, totals->gpus.reserved_bytes);
    totals->step_launches = totals->step_sync_ns = 0;
    totals->in_step = true;
}

void settle_totals_call(struct settled_totals *totals, const struct record_call *call) {
    bool launches = (call->category == CALL_LAUNCH || call->category == CALL_GRAPH_LAUNCH) &&
                    !call->status && !(call->flags & CALL_CAPTURED);
    totals->launches += launches;
    totals->step_launches += launches;
    if (call->category == CALL_SYNC)
        capped_add(&totals->step_sync_ns, call->duration_ns);
}

static void raise_peak(struct device_totals *totals, uint16_t device, uint64_t time_ns) {
    struct record_tensor_peak *peak = &totals->peak;
    peak->device = device;
    if (totals->allocated_bytes > peak->allocated_bytes) {
        peak->allocated_bytes = totals->allocated_bytes;
        peak->time_ns = time_ns;
    }
    if (totals->reserved_bytes > peak->reserved_bytes) {
        peak->reserved_bytes = totals->reserved_bytes;
        peak->reserved_ns = time_ns;
    }
}

static void set_level(struct settled_totals *totals, struct device_totals *own,
                      const struct record_tensor *tensor) {
    struct device_totals *gpus = &totals->gpus;
    struct record_step *step = &totals->step;
    if (tensor->device == DEVICE_HOST) {
        totals->host_bytes = known(tensor->allocated_bytes);
    } else {
        gpus->allocated_bytes += tensor->allocated_bytes - own->allocated_bytes;
        gpus->reserved_bytes += tensor->reserved_bytes - own->reserved_bytes;
        raise_peak(gpus, DEVICE_ALL, tensor->time_ns);
        step->peak_allocated_bytes = greater(step->peak_allocated_bytes, gpus->allocated_bytes);
        step->peak_reserved_bytes = greater(step->peak_reserved_bytes, gpus->reserved_bytes);
    }
    own->allocated_bytes = tensor->allocated_bytes;
    own->reserved_bytes = tensor->reserved_bytes;
    raise_peak(own, tensor->device, tensor->time_ns);
}

// If a device's first event is a free, its level was higher just before.
void settle_totals_tensor(struct settled_totals *totals, const struct record_tensor *tensor) {
    size_t index = idmap_add(&totals->devices, tensor->device);
    bool first = index == totals->by_device.count;
    struct device_totals *own =
        first ? LIST_ADD(totals->by_device) : &totals->by_device.items[index];
    if (first && tensor->freed) {
        struct record_tensor before = *tensor;
        before.time_ns--;
        before.allocated_bytes = capped_sum(tensor->allocated_bytes, tensor->bytes);
        set_level(totals, own, &before);
    }
    set_level(totals, own, tensor);
}

void settle_totals_finish(struct settled_totals *totals) {
    if (totals->in_step)
        end_step(totals);
    for (size_t i = 0; i < totals->by_device.count; i++)
        chunks_add(totals->chunks, RECORD_TENSOR_PEAK, &totals->by_device.items[i].peak);
    if (totals->gpus.peak.device)
        chunks_add(totals->chunks, RECORD_TENSOR_PEAK, &totals->gpus.peak);
    idmap_free(&totals->devices);
    free(totals->by_device.items);
}
