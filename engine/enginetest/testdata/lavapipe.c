// A Vulkan driver that is Mesa's software one, except that it unrolls no loop and never destroys a buffer object (its
// memory is freed).
//
// Unrolled, ggml's shaders take LLVM minutes to compile, and the tests' models are too small to gain by it. The
// price is that very long loops go wrong, such as a product of 1,536 columns with more than 64 rows, which is right
// without this wrapper.
//
// Mesa 22, as in Debian 12, counts references on every binding of a descriptor set, used by the shader or not.
// ggml reuses its sets, so an unused binding can name a scratch buffer that it has since replaced, and the driver
// then corrupts the heap. Vulkan allows such bindings. Newer releases of Mesa do too, but take ten times as long to
// compile ggml's shaders.
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef void *(*lookup)(void *handle, const char *name);

static lookup device_lookup;

static void *mesa(const char *name) { return dlsym(dlopen("libvulkan_lvp.so", RTLD_NOW), name); }

static void keep_buffer(void *device, uint64_t buffer, const void *allocator) {}

struct shader { // VkShaderModuleCreateInfo
    uint32_t type;
    const void *next;
    uint32_t flags;
    size_t bytes;
    uint32_t *code;
};

static int create_rolled_shader(void *device, const struct shader *given, const void *allocator, void *module) {
    enum { header_words = 5, op_loop_merge = 246, dont_unroll = 2 };
    struct shader s = *given;
    s.code = memcpy(malloc(s.bytes), given->code, s.bytes);
    for (size_t i = header_words; i < s.bytes / 4; i += s.code[i] >> 16) {
        if (s.code[i] == (4 << 16 | op_loop_merge)) s.code[i + 3] = dont_unroll;
    }
    int result = ((__typeof__(create_rolled_shader) *)device_lookup(device, "vkCreateShaderModule"))(device, &s, allocator, module);
    free(s.code);
    return result;
}

// ggml spins on a fence, on a core that this driver needs for the work.
static int fence_status_at_leisure(void *device, uint64_t fence) {
    int status = ((__typeof__(fence_status_at_leisure) *)device_lookup(device, "vkGetFenceStatus"))(device, fence);
    if (status != 0) usleep(300);
    return status;
}

static void *get_device_proc(void *device, const char *name) {
    if (strcmp(name, "vkGetFenceStatus") == 0) return (void *)fence_status_at_leisure;
    if (strcmp(name, "vkCreateShaderModule") == 0) return (void *)create_rolled_shader;
    return strcmp(name, "vkDestroyBuffer") == 0 ? (void *)keep_buffer : device_lookup(device, name);
}

void *vk_icdGetInstanceProcAddr(void *instance, const char *name) {
    void *found = ((lookup)mesa(__func__))(instance, name);
    if (found && strcmp(name, "vkGetDeviceProcAddr") == 0) {
        device_lookup = (lookup)found;
        return (void *)get_device_proc;
    }
    return found;
}

void *vk_icdGetPhysicalDeviceProcAddr(void *instance, const char *name) { return ((lookup)mesa(__func__))(instance, name); }

int vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version) { return ((int (*)(uint32_t *))mesa(__func__))(version); }
