/* SPDX-License-Identifier: GPL-2.0 */
/* Keeping an in-tree module out while the Weft module that replaces it is loaded. */
#ifndef WEFT_RIVAL_H
#define WEFT_RIVAL_H

#include <linux/module.h>
#include <linux/notifier.h>
#include <linux/string.h>

/* Define one with WEFT_RIVAL(), and pass its @notifier to register_module_notifier(). */
struct weft_rival {
	struct notifier_block notifier;
	const char *name;
};

static inline int weft_rival_refuse(struct notifier_block *notifier, unsigned long state,
				    void *data)
{
	struct weft_rival *rival = container_of(notifier, struct weft_rival, notifier);
	const struct module *mod = data;

	if (state != MODULE_STATE_COMING || strcmp(mod->name, rival->name))
		return NOTIFY_DONE;

	pr_err("%s cannot be loaded while %s is\n", rival->name, KBUILD_MODNAME);
	return notifier_from_errno(-EBUSY);
}

/* Whether the rival came first.  This module's folder in sysfs leads to the others. */
static inline bool weft_rival_is_loaded(const struct weft_rival *rival)
{
	struct kobject *folder = kset_find_obj(THIS_MODULE->mkobj.kobj.kset, rival->name);

	kobject_put(folder);
	return folder;
}

#define WEFT_RIVAL(module_name) \
	{ .notifier.notifier_call = weft_rival_refuse, .name = (module_name) }

#endif
