// From glibc 2.38 on, the headers rename these functions, in our objects and in the system's static
// libraries alike. The new ones differ only in reading 0b as binary, so the old ones stand in.
#define STAND_IN(new_name, old_name)                         \
    __asm__(".pushsection .text\n"                           \
            ".globl " new_name "\n"                          \
            ".hidden " new_name "\n"                         \
            ".type " new_name ", @function\n" new_name ":\n" \
            "jmp " old_name "@PLT\n"                         \
            ".popsection")

STAND_IN("__isoc23_strtol", "strtol");
STAND_IN("__isoc23_strtoll", "strtoll");
STAND_IN("__isoc23_strtoul", "strtoul");
STAND_IN("__isoc23_strtoull", "strtoull");
STAND_IN("__isoc23_strtoimax", "strtoimax");
STAND_IN("__isoc23_strtoumax", "strtoumax");
STAND_IN("__isoc23_sscanf", "__isoc99_sscanf");
STAND_IN("__isoc23_fscanf", "__isoc99_fscanf");
