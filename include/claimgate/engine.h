/* The claimgate engine plugin ABI.
 *
 * A plugin is a shared library that exports claimgate_get_plugin(). It runs in a worker process, and
 * is called from one thread, in this order:
 *
 *     open  ( query | build execute* destroy )*  close
 *
 * A build need not follow a query for the same graph: the query may have gone to another worker.
 *
 * Text is UTF-8 and NUL-terminated. Whatever is passed by pointer, in either direction, is borrowed
 * until the call returns. No exception may leave a function.
 *
 * The ABI grows only by adding fields at the end of a struct. Every struct starts with its own size:
 * set it to sizeof, and read a newer field only if the size that you were given covers it. A new field
 * starts at or past the old sizeof, never in its padding, and zero means what its absence did. */
#ifndef CLAIMGATE_ENGINE_H
#define CLAIMGATE_ENGINE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CLAIMGATE_ABI_VERSION 1

#ifdef _WIN32
#define CLAIMGATE_EXPORT __declspec(dllexport)
#else
#define CLAIMGATE_EXPORT __attribute__((visibility("default")))
#endif

/* Only CLAIMGATE_OK and CLAIMGATE_DECLINED are answers about support. Never report a failure to find
 * out as a decline: it would read as lost support, and could remove a claim. */
typedef int32_t claimgate_status;
enum {
    CLAIMGATE_OK = 0,
    CLAIMGATE_DECLINED = 1,      /* The engine understood the request and does not support it. */
    CLAIMGATE_INVALID_GRAPH = 2, /* The engine says that the graph is malformed. */
    CLAIMGATE_UNAVAILABLE = 3,   /* The runtime or the device is absent. */
    CLAIMGATE_OUT_OF_MEMORY = 4,
    CLAIMGATE_DEVICE_LOST = 5,
    CLAIMGATE_ERROR = 6
};

/* Liberties that an engine's arithmetic takes, as a bit set. Zero means none. */
typedef uint32_t claimgate_arithmetic;
enum {
    /* A convolution may be Winograd or FFT, and so inexact on integers. Other ops keep their bounds. */
    CLAIMGATE_INEXACT_ON_INTEGERS = 1
};

/* Unusual buffers that an engine can be given, as a bit set. A case that needs another kind is skipped. */
typedef uint64_t claimgate_buffer_kinds;
enum {
    /* Inputs that lie in another input's memory: see claimgate_buffer.owner. */
    CLAIMGATE_TAKES_VIEWS = 1,
    /* Buffers with a start_offset that is a multiple of the element size. */
    CLAIMGATE_TAKES_START_OFFSETS = 2,
    /* Buffers with a start_offset that is not. */
    CLAIMGATE_TAKES_UNALIGNED_ELEMENTS = 4
};

/* Facts about an engine's device, as a bit set. */
typedef uint64_t claimgate_device_traits;
enum {
    /* It is the one that claimgate_open_options.target describes. */
    CLAIMGATE_DEVICE_IS_DESCRIBED = 1
};

typedef struct claimgate_session claimgate_session; /* Defined by the plugin. */
typedef struct claimgate_plan claimgate_plan;       /* Defined by the plugin. */

typedef struct claimgate_open_options {
    size_t struct_size;
    int32_t device_index;
    int32_t threads;            /* How many CPU threads the engine may keep busy; at least 1. */
    const char* library_path;   /* The user's build of the wrapped library, or NULL for the default. */
    const char* foreign_plugin; /* The absolute path of the file that a bridge adopts, or NULL. */
    /* The names of the only engines that the run is about, ended by NULL; or NULL for all. Add every engine
     * even so. A query may then leave out the verdicts of the others, and save their work. */
    const char* const* only_engines;
    /* The engine that --test-engine names, or NULL. One that is costly to ask may be left out unless it is
     * named here or above. */
    const char* test_engine;
    /* The user's settings for the wrapped library, each as "KEY=VALUE", ended by NULL; or NULL for none. Fail
     * to open if one is not known. Otherwise, acknowledge them in claimgate_session_info.settings. */
    const char* const* engine_options;
    /* The JSON description of a GPU that need not be here, or NULL. A plugin that can answer for it adds
     * engines that have CLAIMGATE_DEVICE_IS_DESCRIBED, and those are never asked to execute. See
     * docs/targets.md. */
    const char* target;
} claimgate_open_options;

typedef struct claimgate_session_info {
    size_t struct_size;
    const char* library_file;    /* The wrapped library that was really loaded, or NULL. */
    const char* library_version; /* As that library reports it, or NULL. */
    const char* rocm_version;    /* For observations; NULL where ROCm plays no part. */
    uint32_t max_workers;        /* How many workers may have this plugin open at once; 0 for the default. */
    /* The settings in force that bear on results, for reports; or NULL. A plugin that was given
     * engine_options and says nothing here is taken to have ignored them, and does not load. */
    const char* settings;
} claimgate_session_info;

typedef struct claimgate_engine_info {
    size_t struct_size;
    const char* name;
    const char* arch;   /* Raw. Claims use the part before the first colon. */
    const char* device; /* "gpu:N" for the GPU with the device_index N, so that plugins take turns on it. NULL
                           for the CPU. */
    uint64_t memory_bytes; /* Of the device; 0 if unknown. */
    claimgate_arithmetic arithmetic;
    claimgate_buffer_kinds takes;
    const char* version; /* NULL if it is the session's library_version. */
    claimgate_device_traits device_traits;
    const char* description; /* Of a device that is here, in the form of `target`; or NULL. */
} claimgate_engine_info;

typedef struct claimgate_verdict {
    size_t struct_size;
    uint32_t engine; /* Engines are numbered from 0, in the order in which they were added. */
    claimgate_status status;
    const char* reason;              /* Why not, or NULL. */
    const char* implementation;      /* The kernel that would run, or NULL. */
    claimgate_arithmetic arithmetic; /* Liberties on this graph, beyond the engine's usual ones. */
} claimgate_verdict;

/* One tensor's memory, on the host, laid out by the tensor's strides. Types narrower than a byte take
 * one byte an element. `guard_size` bytes before `data`, and as many after `data + size`, hold a
 * pattern that must survive. A device plugin uploads every buffer whole (guards and outputs too) and
 * copies all of it back; otherwise the checks for stray and missing writes would test nothing. */
typedef struct claimgate_buffer {
    size_t struct_size;
    int64_t uid;
    void* data; /* Aligned to 256 bytes, as is `guard_size`, unless one of the last two fields is set. */
    size_t size;
    size_t guard_size;
    /* Of a view: the buffer within which `data` lies. A view has no guards, and is not copied apart. */
    const struct claimgate_buffer* owner;
    /* `data` lies so many bytes past a multiple of 256, and so must its copy on a device. */
    size_t start_offset;
} claimgate_buffer;

/* How a plugin tells things to claimgate. The pointer given to open() is valid until close(). */
typedef struct claimgate_host claimgate_host;
struct claimgate_host {
    size_t struct_size;
    /* During any call: the reason for the status that is about to be returned. */
    void (*explain)(const claimgate_host* host, const char* reason);
    /* During open(); optional. */
    void (*describe_session)(const claimgate_host* host, const claimgate_session_info* info);
    /* During open(); at least once, and the same engines in the same order in every worker. */
    void (*add_engine)(const claimgate_host* host, const claimgate_engine_info* info);
    /* During query(); once for each engine (but see only_engines), the most preferred first. */
    void (*give_verdict)(const claimgate_host* host, const claimgate_verdict* verdict);
    /* During execute(); optional. How long the engine's own work took, without copies to and from a device.
     * Otherwise `claimgate compare` times the whole call. */
    void (*report_time)(const claimgate_host* host, double seconds);
};

typedef struct claimgate_plugin {
    size_t struct_size;
    uint32_t abi_version;
    const char* name;
    const char* version;
    /* A bridge names here a symbol that marks the foreign plugin files it can adopt; others say NULL. */
    const char* foreign_symbol;

    claimgate_status (*open)(const claimgate_host* host, const claimgate_open_options* options,
                             claimgate_session** out_session);
    void (*close)(claimgate_session* session);

    /* Asks every engine about a graph in hipDNN's JSON form. Returns CLAIMGATE_OK once each has its
     * verdict; any other status stands for all of them. Must not allocate the graph's tensors. */
    claimgate_status (*query)(claimgate_session* session, const char* graph_json, size_t graph_size);

    /* Compiles a plan for one engine. Must not allocate the graph's tensors either. */
    claimgate_status (*build)(claimgate_session* session, uint32_t engine, const char* graph_json,
                              size_t graph_size, claimgate_plan** out_plan);

    /* Runs a plan to its end, with one buffer for each tensor that is not virtual. A plan is run many times,
     * with other addresses and contents. */
    claimgate_status (*execute)(claimgate_session* session, claimgate_plan* plan,
                                const claimgate_buffer* const* buffers, size_t buffer_count);

    void (*destroy)(claimgate_session* session, claimgate_plan* plan);
} claimgate_plugin;

/* Returns a table that lives as long as the library, of a version no newer than the host's, or NULL if
 * the plugin has none that old. */
CLAIMGATE_EXPORT const claimgate_plugin* claimgate_get_plugin(uint32_t host_abi_version);

#ifdef __cplusplus
}
#endif

#endif
