// Findings as text, JSON and CSV. They must have been finished. Main thread.
#ifndef GPUSHIM_EXPORT_RENDER_FINDINGS_H
#define GPUSHIM_EXPORT_RENDER_FINDINGS_H

#include "trace/analysis/findings/findings.h"
#include "trace/export/render/sheet.h"

// The first `top`, in full.
void render_findings(FILE *out, const struct findings *findings, size_t top);

// For `report`: a line, and three for each of the first `top`.
void render_findings_in_brief(FILE *out, const struct findings *findings, size_t top);

// The rows of the open list. In JSON it then opens the list "not_judged" in its place, and fills
// it.
void render_finding_rows(struct sheet *sheet, const struct findings *findings);

#endif
