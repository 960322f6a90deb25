// Makes a run of other tools' traces: one file, or all those of a folder. Main thread.
#ifndef GPUSHIM_IMPORT_FOLDER_H
#define GPUSHIM_IMPORT_FOLDER_H

#include "trace/model/run.h"

run_importer import_run;

#endif
