#include "agent/collectors/ring_file.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>

#include "agent/collectors/text.h"

#define DEFAULT_SIZE (UINT64_C(16) << 20)
#define SMALLEST_DEFAULT_SIZE (UINT64_C(256) << 10)
#define LARGEST_SIZE (UINT64_C(1) << 30)
#define FOLDER_BUDGET (UINT64_C(4) << 30)
#define LARGEST_RESERVE (UINT64_C(1) << 30)

enum {
    FEWEST_SLOTS = 8,
    PIECE_SIZE = 64 << 10,
    DEFAULT_SHARE = 16, /* A default ring takes this part of the room, so that more ranks fit. */
};

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t left_of(uint64_t amount, uint64_t taken)
{
    return amount - smaller(amount, taken);
}

/* COMMWATCH_RING_SIZE in bytes, or 0 if it is not set to a size. */
static uint64_t size_asked_for(void)
{
    static const char units[] = "KMG";
    const char *text = cw_env("COMMWATCH_RING_SIZE");
    if (!text)
        return 0;
    uint64_t size = 0;
    const char *end = text;
    for (; *end >= '0' && *end <= '9'; end++)
        size = smaller(size * 10 + (uint64_t)(*end - '0'), LARGEST_SIZE);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (end == text || (*end && (!unit || end[1]))) {
        cw_explain("COMMWATCH_RING_SIZE=%s is not a size such as 64K or 16M; ignored", text);
        return 0;
    }
    size <<= unit ? 10 * (unit - units + 1) : 0;
    return size ? smaller(size, LARGEST_SIZE) : 1;
}

static uint64_t bytes_in_rings(int folder_fd)
{
    int fd = openat(folder_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing) {
        if (fd >= 0)
            close(fd);
        return 0;
    }
    uint64_t bytes = 0;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        struct statx status; /* fstatat() would need glibc 2.33. */
        if (strstr(entry->d_name, CW_RING_SUFFIX) &&
            statx(folder_fd, entry->d_name, AT_SYMLINK_NOFOLLOW, STATX_BLOCKS, &status) == 0)
            bytes += status.stx_blocks * 512;
    }
    closedir(listing);
    return bytes;
}

/* What is free, less the part that is always left to others. */
static uint64_t spare_in(const struct statvfs *system)
{
    uint64_t reserve = smaller(system->f_blocks * system->f_frsize / 4, LARGEST_RESERVE);
    return left_of(system->f_bavail * system->f_frsize, reserve);
}

/* How large the file may be. Rings that no agent removes must not use up the memory behind a tmpfs,
 * which the job needs for its own shared buffers. */
static uint64_t room_in(int folder_fd)
{
    uint64_t taken = bytes_in_rings(folder_fd);
    uint64_t room = left_of(FOLDER_BUDGET, taken);
    struct statvfs system;
    if (fstatvfs(folder_fd, &system) == 0 && system.f_blocks) {
        room = smaller(room, left_of(system.f_blocks * system.f_frsize / 2, taken));
        room = smaller(room, spare_in(&system));
    }
    /* Going past this limit is not an error but a fatal signal. */
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? smaller(room, limit.rlim_cur) : room;
}

/* 0 if there is no room. */
static uint64_t choose_capacity(int folder_fd)
{
    uint64_t room = left_of(room_in(folder_fd), cw_ring_file_size(0));
    if (room < FEWEST_SLOTS * sizeof(cw_ring_slot))
        return 0;
    uint64_t size = size_asked_for();
    if (!size)
        size = smaller(DEFAULT_SIZE, SMALLEST_DEFAULT_SIZE + room / DEFAULT_SHARE);
    uint64_t capacity = FEWEST_SLOTS;
    while (2 * capacity * sizeof(cw_ring_slot) <= smaller(size, room))
        capacity *= 2;
    return capacity;
}

static int open_folder(const char *folder)
{
    char path[PATH_MAX];
    cw_text_set(path, sizeof path, folder);
    for (char *slash = path; (slash = strchr(slash + 1, '/')) && slash[1]; *slash = '/') {
        *slash = '\0';
        mkdir(path, 0777);
    }
    /* The default one is made like /tmp, since the next job may be another user's. */
    bool for_all = mkdir(folder, 0777) == 0 && !cw_env("COMMWATCH_RINGS");
    int fd = open(folder, (for_all ? O_RDONLY | O_NOFOLLOW : O_PATH) | O_DIRECTORY | O_CLOEXEC);
    if (for_all && fd >= 0)
        fchmod(fd, 01777);
    return fd;
}

static bool look_at(int folder_fd, const char *name, struct statx *status)
{
    int how = AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH;
    return statx(folder_fd, name, how, STATX_TYPE | STATX_MODE | STATX_UID, status) == 0;
}

static bool is_a_strangers(const struct statx *status)
{
    return status->stx_uid != 0 && status->stx_uid != geteuid();
}

/* Whether any user could have put the folder there, or a link to it. A mount is an operator's. */
static bool may_be_planted(const char *folder, int folder_fd, const struct statx *status)
{
    struct statx link, parent;
    if (!look_at(AT_FDCWD, folder, &link) || !look_at(folder_fd, "..", &parent))
        return true;
    bool is_mount = parent.stx_dev_major != status->stx_dev_major ||
                    parent.stx_dev_minor != status->stx_dev_minor;
    return (S_ISLNK(link.stx_mode) && is_a_strangers(&link)) ||
           (is_a_strangers(status) && parent.stx_mode & S_IWOTH && !is_mount);
}

/* Whoever can write a ring can cut it short under the job. So it is private, unless the folder is
 * set-group-id: that is how an operator admits an agent that is neither root nor the job's user. */
static mode_t mode_in(int folder_fd)
{
    struct statx status;
    bool shared = look_at(folder_fd, "", &status) && (status.stx_mode & S_ISGID) &&
                  !may_be_planted(cw_ring_folder(), folder_fd, &status);
    return shared ? 0660 : 0600;
}

static int create_locked(int folder_fd, const char *name)
{
    int first = openat(folder_fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (first < 0)
        return -1;
    /* If the job has closed its standard output, what it prints must not land in the ring. */
    int fd = fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(first);
    if (fd < 0)
        return -1;
    fchmod(fd, mode_in(folder_fd));
    if (fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0)
        return fd;
    close(fd);
    return -1;
}

/* A node's ranks start together, and all see the same room. So each takes it piece by piece and
 * looks again in between. Returns how much it got; errno says why that is less. */
static uint64_t allocate(int fd, uint64_t size)
{
    uint64_t done = 0;
    while (done < size) {
        uint64_t piece = smaller(size - done, PIECE_SIZE);
        struct statvfs system;
        bool full = fstatvfs(fd, &system) == 0 && system.f_blocks && spare_in(&system) < piece;
        errno = full ? ENOSPC : posix_fallocate(fd, (off_t)done, (off_t)piece);
        if (!errno)
            done += piece;
        else if (errno != EINTR)
            break;
    }
    return done;
}

/* Every page gets its memory now, so that a full file system is an error here and no SIGBUS later,
 * and is touched, so that recording takes no page fault. It may lower the capacity. */
static cw_ring_file *map_allocated(int fd, uint64_t *capacity)
{
    uint64_t allocated = allocate(fd, cw_ring_file_size(*capacity));
    while (*capacity > FEWEST_SLOTS && cw_ring_file_size(*capacity) > allocated)
        *capacity /= 2;
    size_t size = cw_ring_file_size(*capacity);
    if (size > allocated || ftruncate(fd, (off_t)size) != 0)
        return NULL;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
    if (memory == MAP_FAILED)
        return NULL;
    for (size_t offset = 0; offset < size; offset += 4096)
        ((volatile char *)memory)[offset] = 0;
    return memory;
}

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* Positive as an int64_t, which is what records hold. */
static uint64_t random_id(void)
{
    uint64_t id = 0;
    if (getrandom(&id, sizeof id, GRND_NONBLOCK) != sizeof id) {
        int64_t seed[] = {read_clock(CLOCK_REALTIME), read_clock(CLOCK_MONOTONIC), getpid()};
        id = cw_hash_bytes(CW_HASH_START, seed, sizeof seed);
    }
    return id >> 1 | 1;
}

static void stamp(cw_ring_identity *identity, uint64_t capacity)
{
    identity->magic = CW_RING_MAGIC;
    identity->version = CW_RING_VERSION;
    identity->capacity = capacity;
    identity->id = random_id();
    identity->incarnation = random_id();
    identity->pid = getpid();
    identity->started_ns = read_clock(CLOCK_MONOTONIC);
    identity->started_wall_ns = read_clock(CLOCK_REALTIME);
    cw_time_namespace(identity->time_namespace);
}

/* Sets errno on failure. */
static bool create_in(int folder_fd, cw_ring *ring, const cw_ring_identity *identity)
{
    ring->capacity = choose_capacity(folder_fd);
    if (!ring->capacity) {
        errno = ENOSPC;
        return false;
    }
    /* Every user sees the name. One who knew the id could send records in this ring's stead. */
    uint64_t label = random_id();
    char draft[48], name[48];
    snprintf(draft, sizeof draft, "%016" PRIx64 CW_RING_DRAFT_SUFFIX, label);
    snprintf(name, sizeof name, "%016" PRIx64 CW_RING_SUFFIX, label);

    ring->fd = create_locked(folder_fd, draft);
    ring->file = ring->fd < 0 ? NULL : map_allocated(ring->fd, &ring->capacity);
    if (ring->file) {
        ring->file->identity = *identity;
        stamp(&ring->file->identity, ring->capacity);
        if (renameat(folder_fd, draft, folder_fd, name) == 0)
            return true;
    }
    int cause = errno;
    if (ring->file)
        munmap(ring->file, cw_ring_file_size(ring->capacity));
    if (ring->fd >= 0)
        close(ring->fd);
    unlinkat(folder_fd, draft, 0);
    errno = cause;
    return false;
}

bool cw_ring_create(cw_ring *ring, const cw_ring_identity *identity)
{
    const char *folder = cw_ring_folder();
    int folder_fd = open_folder(folder);
    bool created = folder_fd >= 0 && create_in(folder_fd, ring, identity);
    if (!created)
        cw_explain("off: cannot make a ring in %s: %s", folder, strerror(errno));
    if (folder_fd >= 0)
        close(folder_fd);
    return created;
}

void cw_ring_disown(cw_ring *ring)
{
    /* Private memory in the file's place keeps every inherited handle valid and harmless, at no
     * cost to the code that records. The descriptor stays: the job may have closed it and used its
     * number again, and a child does not inherit the lock. */
    (void)mmap(ring->file, cw_ring_file_size(ring->capacity), PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
    ring->capacity = 0;
}
