#include "usercopy.h"

enum direction { FROM_USER, TO_USER };

static bool copy(struct page_table *space, enum direction direction, uint64_t needed, uint64_t user, char *kernel,
                 uint64_t count) {
    if (!is_user_range(user, count))
        return false;
    while (count > 0) {
        char *mapped = space_translate(space, user, needed);
        if (!mapped)
            return false;
        /* Stop at the end of the page: the next one may be in any frame. */
        uint64_t piece = PAGE_SIZE - user % PAGE_SIZE;
        if (piece > count)
            piece = count;
        if (direction == TO_USER)
            memcpy(mapped, kernel, piece);
        else
            memcpy(kernel, mapped, piece);
        user += piece;
        kernel += piece;
        count -= piece;
    }
    return true;
}

bool copy_from_user(struct page_table *space, void *to, uint64_t from, uint64_t count) {
    return copy(space, FROM_USER, 0, from, to, count);
}

bool copy_to_user(struct page_table *space, uint64_t to, const void *from, uint64_t count) {
    return copy(space, TO_USER, PAGE_WRITABLE, to, (char *)from, count);
}

bool copy_for_loader(struct page_table *space, uint64_t to, const void *from, uint64_t count) {
    return copy(space, TO_USER, 0, to, (char *)from, count);
}
