// A timeline's events as the items of a Chrome trace's list. Main thread.
#ifndef GPUSHIM_EXPORT_TIMELINE_CHROME_EVENTS_H
#define GPUSHIM_EXPORT_TIMELINE_CHROME_EVENTS_H

#include "trace/export/json.h"
#include "trace/export/timeline/drawing.h"

// Adds them to the open list. The drawing has just its request, and is still to be freed.
void chrome_write_events(struct json *json, struct drawing *drawing);

#endif
