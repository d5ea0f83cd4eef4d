// SPDX-License-Identifier: GPL-2.0
/* Loading weft_rxe, and its settings. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <rdma/rdma_netlink.h>
#include <weft/rival.h>

#include "rxe.h"

bool rxe_roce_v1;
module_param_named(roce_v1, rxe_roce_v1, bool, 0644);
MODULE_PARM_DESC(roce_v1, "Give devices that are added from now on RoCE v1 GIDs too (default: N)");

enum rxe_batch rxe_batch = RXE_BATCH_AUTO;

static const char * const rxe_batch_names[] = {
	[RXE_BATCH_OFF] = "off",
	[RXE_BATCH_ON] = "on",
	[RXE_BATCH_AUTO] = "auto",
};

static int rxe_batch_set(const char *text, const struct kernel_param *param)
{
	char *copy __free(kfree) = kstrdup(text, GFP_KERNEL);
	const char *word;

	if (!copy)
		return -ENOMEM;

	word = strim(copy);
	for (int i = 0; i < ARRAY_SIZE(rxe_batch_names); i++) {
		if (!strcasecmp(word, rxe_batch_names[i])) {
			WRITE_ONCE(rxe_batch, i);
			return 0;
		}
	}
	pr_err("batch must be auto, on or off\n");
	return -EINVAL;
}

static int rxe_batch_get(char *text, const struct kernel_param *param)
{
	return sysfs_emit(text, "%s\n", rxe_batch_names[READ_ONCE(rxe_batch)]);
}

static const struct kernel_param_ops rxe_batch_ops = {
	.set = rxe_batch_set,
	.get = rxe_batch_get,
};

module_param_cb(batch, &rxe_batch_ops, NULL, 0644);
MODULE_PARM_DESC(batch, "Send runs of packets as one: auto (on veth and lo; default), on or off");

static struct weft_rival rxe_rival = WEFT_RIVAL("rdma_rxe");

static struct rdma_link_ops rxe_link = {
	.type = "rxe",
	.newlink = rxe_newlink,
};

static int __init rxe_init(void)
{
	int err;

	/* ib_core cannot refuse a link type that is taken, and only warns. */
	register_module_notifier(&rxe_rival.notifier);
	if (IS_BUILTIN(CONFIG_RDMA_RXE) || weft_rival_is_loaded(&rxe_rival)) {
		pr_err("%s cannot be loaded while %s is\n", KBUILD_MODNAME, rxe_rival.name);
		err = -EBUSY;
		goto unregister_notifier;
	}

	rxe_icrc_init();
	err = rxe_transmit_init();
	if (err)
		goto unregister_notifier;

	err = rxe_receive_init();
	if (err)
		goto exit_transmit;

	err = rxe_net_init();
	if (err)
		goto exit_receive;

	rdma_link_register(&rxe_link);
	return 0;

exit_receive:
	rxe_receive_exit();
exit_transmit:
	rxe_transmit_exit();
unregister_notifier:
	unregister_module_notifier(&rxe_rival.notifier);
	return err;
}

static void __exit rxe_exit(void)
{
	rdma_link_unregister(&rxe_link);
	rxe_remove_devices();
	unregister_module_notifier(&rxe_rival.notifier);
	rxe_net_exit();
	rxe_receive_exit();
	rxe_transmit_exit();
	/* For the routes that are still to be freed. */
	rcu_barrier();
}

module_init(rxe_init);
module_exit(rxe_exit);

MODULE_DESCRIPTION("Weft software RDMA: RoCE on any netdev");
MODULE_ALIAS_RDMA_LINK("rxe");
MODULE_LICENSE("GPL");
