// A Vulkan driver that is Mesa's software one, but calls its device NAME, of the VkPhysicalDeviceType TYPE.
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

typedef void *(*lookup)(void *handle, const char *name);

struct properties { uint32_t ids[4], type; char name[256]; };          // the start of VkPhysicalDeviceProperties
struct link { uint32_t type; struct link *next; uint8_t uuid[16]; };    // the start of VkPhysicalDeviceIDProperties
struct properties2 { uint32_t type; struct link *next; struct properties properties; };

static void (*mesa_describe)(void *device, struct properties *);
static void (*mesa_describe2)(void *device, struct properties2 *);

static void *mesa(const char *name) { return dlsym(dlopen("libvulkan_lvp.so", RTLD_NOW), name); }

static void disguise(struct properties *p) {
    p->type = TYPE;
    strcpy(p->name, NAME);
}

static void describe(void *device, struct properties *p) {
    mesa_describe(device, p);
    disguise(p);
}

static void describe2(void *device, struct properties2 *p) {
    enum { id_properties = 1000071004 };
    mesa_describe2(device, p);
    disguise(&p->properties);
    for (struct link *l = p->next; l; l = l->next) {
        if (l->type == id_properties) l->uuid[0] = TYPE;
    }
}

void *vk_icdGetInstanceProcAddr(void *instance, const char *name) {
    void *found = ((lookup)mesa(__func__))(instance, name);
    if (found && strcmp(name, "vkGetPhysicalDeviceProperties") == 0) return mesa_describe = found, (void *)describe;
    if (found && strstr(name, "vkGetPhysicalDeviceProperties2")) return mesa_describe2 = found, (void *)describe2;
    return found;
}

void *vk_icdGetPhysicalDeviceProcAddr(void *instance, const char *name) { return ((lookup)mesa(__func__))(instance, name); }

int vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version) { return ((int (*)(uint32_t *))mesa(__func__))(version); }
