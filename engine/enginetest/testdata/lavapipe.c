// A Vulkan driver that is Mesa's software one, except that it never destroys a buffer object (its memory is freed).
//
// Mesa 22, as in Debian 12, counts references on every binding of a descriptor set, used by the shader or not.
// ggml reuses its sets, so an unused binding can name a scratch buffer that it has since replaced, and the driver
// then corrupts the heap. Vulkan allows such bindings. Newer releases of Mesa do too, but take ten times as long to
// compile ggml's shaders.
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

typedef void *(*lookup)(void *handle, const char *name);

static lookup device_lookup;

static void *mesa(const char *name) { return dlsym(dlopen("libvulkan_lvp.so", RTLD_NOW), name); }

static void keep_buffer(void *device, uint64_t buffer, const void *allocator) {}

static void *get_device_proc(void *device, const char *name) {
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
