// The log of the CUDA C loops, in the form that log.py describes. One thread.
#ifndef GPUSHIM_TESTS_GPU_LOOPS_LOG_CUH
#define GPUSHIM_TESTS_GPU_LOOPS_LOG_CUH

#include <cstdio>
#include <ctime>
#include <vector>

class Log {
  public:
    void start() {
        steps_.push_back({now_ns(), 0, 0});
    }

    void closing() {
        steps_.back().closing_ns = now_ns();
    }

    void end() {
        steps_.back().end_ns = now_ns();
    }

    bool write(const char *path) const {
        FILE *file = fopen(path, "w");
        if (!file)
            return false;
        const char *separator = "";
        fprintf(file, "{\"others\": [], \"steps\": [");
        for (const Step &step : steps_) {
            fprintf(file, "%s{\"stage\": null, \"start_ns\": %lld, ", separator, step.start_ns);
            fprintf(file, "\"closing_ns\": %lld, \"end_ns\": %lld}", step.closing_ns, step.end_ns);
            separator = ", ";
        }
        fprintf(file, "]}\n");
        return fclose(file) == 0;
    }

  private:
    struct Step {
        long long start_ns, closing_ns, end_ns;
    };

    static long long now_ns() {
        timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        return now.tv_sec * 1000000000LL + now.tv_nsec;
    }

    std::vector<Step> steps_;
};

#endif
