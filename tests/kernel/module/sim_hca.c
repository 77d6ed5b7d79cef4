// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The test adapter: an InfiniBand device with no hardware. Load it only in a test's guest.
 *
 * Each open of /dev/sim_hca is one device of one port, and whoever holds the file is its firmware
 * and its cable. It has datagram queue pairs only, which is all that ib_umad, ib_sa and IPoIB need.
 */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/unaligned.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_smi.h>
#include <rdma/ib_verbs.h>

#include "sim_hca.h"

enum {
	QUEUE_MAX = 16384,
	SGE_MAX = 20,
	GROUPS_MAX = 256,
	OUTBOX_MAX = 65536,
};

struct hca {
	struct ib_device ib;
	spinlock_t lock; /* everything below, and the queues of every QP and CQ */
	struct port_view view;
	struct list_head qps, outbox;
	unsigned int outbox_length, next_qpn;
	wait_queue_head_t readable;
	bool is_registered, is_removed;
	struct mutex local_smp_lock;
	struct completion local_smp_done;
	bool local_smp_is_answered;
	u8 local_smp[IB_MGMT_MAD_SIZE];
};

struct outgoing {
	struct list_head link;
	struct message message;
};

struct cq {
	struct ib_cq ib;
	struct ib_wc *ring;
	unsigned int head, tail, size;
	bool armed;
	struct tasklet_struct interrupt;
};

struct receive {
	struct list_head link;
	u64 id;
	int pieces;
	struct ib_sge sge[];
};

struct qp {
	struct ib_qp ib;
	struct list_head link, receives;
	enum ib_qp_state state;
	bool signals_all;
	u32 qkey;
	u16 pkey_index;
	union ib_gid groups[GROUPS_MAX];
	int group_count;
};

struct ah {
	struct ib_ah ib;
	struct rdma_ah_attr attr;
};

struct pd {
	struct ib_pd ib;
};

struct ucontext {
	struct ib_ucontext ib;
};

#define OWN(type, pointer) container_of(pointer, struct type, ib)

static u16 pkey_at(const struct hca *hca, int index)
{
	return get_unaligned_be16(hca->view.pkeys + 2 * index);
}

static struct outgoing *outgoing_new(enum message_kind kind, size_t length)
{
	struct outgoing *outgoing = kzalloc(sizeof(*outgoing), GFP_ATOMIC);

	if (outgoing) {
		outgoing->message.kind = kind;
		outgoing->message.length = length;
	}
	return outgoing;
}

/* Fails once the firmware is gone, so that the kernel waits for no answer while it removes us. */
static int tell_firmware(struct hca *hca, struct outgoing *outgoing)
{
	scoped_guard(spinlock_irqsave, &hca->lock) {
		if (hca->is_removed || hca->outbox_length == OUTBOX_MAX) {
			kfree(outgoing);
			return -EIO;
		}
		hca->outbox_length++;
		list_add_tail(&outgoing->link, &hca->outbox);
	}
	wake_up(&hca->readable);
	return 0;
}

/* The port */

static int query_device(struct ib_device *ib, struct ib_device_attr *attr, struct ib_udata *udata)
{
	*attr = (struct ib_device_attr){
		.sys_image_guid = ib->node_guid,
		.kernel_cap_flags = IBK_LOCAL_DMA_LKEY,
		.max_qp = 1024,
		.max_qp_wr = QUEUE_MAX,
		.max_send_sge = SGE_MAX,
		.max_recv_sge = SGE_MAX,
		.max_cq = 1024,
		.max_cqe = 4 * QUEUE_MAX,
		.max_pd = 1024,
		.max_ah = 65536,
		.max_mcast_grp = GROUPS_MAX,
		.max_pkeys = VIEW_PKEYS,
	};
	return 0;
}

static int query_port(struct ib_device *ib, u32 port, struct ib_port_attr *attr)
{
	const struct ib_port_info *info = (void *)OWN(hca, ib)->view.info;

	attr->subnet_prefix = be64_to_cpu(info->gid_prefix);
	attr->lid = be16_to_cpu(info->lid);
	attr->sm_lid = be16_to_cpu(info->sm_lid);
	attr->sm_sl = info->neighbormtu_mastersmsl & 15;
	attr->lmc = info->mkeyprot_resv_lmc & 7;
	attr->state = info->linkspeed_portstate & 15;
	attr->phys_state = info->portphysstate_linkdown >> 4;
	attr->port_cap_flags = be32_to_cpu(info->cap_mask);
	attr->max_mtu = info->inittypereply_mtucap & 15;
	attr->active_mtu = info->neighbormtu_mastersmsl >> 4;
	attr->subnet_timeout = info->clientrereg_resv_subnetto & 31;
	attr->active_width = info->link_width_active;
	attr->active_speed = IB_SPEED_EDR;
	attr->gid_tbl_len = VIEW_GUIDS;
	attr->pkey_tbl_len = VIEW_PKEYS;
	attr->max_msg_sz = PAYLOAD_MAX;
	return 0;
}

static int get_port_immutable(struct ib_device *ib, u32 port, struct ib_port_immutable *facts)
{
	facts->gid_tbl_len = VIEW_GUIDS;
	facts->pkey_tbl_len = VIEW_PKEYS;
	facts->core_cap_flags = RDMA_CORE_PORT_IBA_IB;
	facts->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

static int query_gid(struct ib_device *ib, u32 port, int index, union ib_gid *gid)
{
	memcpy(gid->raw, OWN(hca, ib)->view.info + 8, 8);
	memcpy(gid->raw + 8, OWN(hca, ib)->view.guids + 8 * index, 8);
	return 0;
}

static int query_pkey(struct ib_device *ib, u32 port, u16 index, u16 *pkey)
{
	*pkey = pkey_at(OWN(hca, ib), index);
	return 0;
}

static int modify_port(struct ib_device *ib, u32 port, int mask, struct ib_port_modify *change)
{
	struct outgoing *outgoing;

	if (!((change->set_port_cap_mask | change->clr_port_cap_mask) & IB_PORT_SM))
		return 0;
	outgoing = outgoing_new(MESSAGE_IS_SM, 0);
	if (!outgoing)
		return -ENOMEM;
	outgoing->message.is_sm = !!(change->set_port_cap_mask & IB_PORT_SM);
	return tell_firmware(OWN(hca, ib), outgoing);
}

/* The firmware has seen whatever came by cable. Only an SMP of no hops is left to ask it. */
static int process_mad(struct ib_device *ib, int flags, u32 port, const struct ib_wc *wc,
		       const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
		       size_t *out_size, u16 *out_pkey_index)
{
	const struct ib_smp *smp = (const void *)in;
	struct hca *hca = OWN(hca, ib);
	struct outgoing *outgoing;

	if (smp->mgmt_class != IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE || smp->hop_cnt ||
	    (smp->method != IB_MGMT_METHOD_GET && smp->method != IB_MGMT_METHOD_SET) ||
	    smp->attr_id == IB_SMP_ATTR_SM_INFO)
		return IB_MAD_RESULT_SUCCESS;

	guard(mutex)(&hca->local_smp_lock);
	outgoing = outgoing_new(MESSAGE_LOCAL_SMP, IB_MGMT_MAD_SIZE);
	if (!outgoing)
		return IB_MAD_RESULT_FAILURE;
	memcpy(outgoing->message.payload, in, IB_MGMT_MAD_SIZE);
	reinit_completion(&hca->local_smp_done);
	hca->local_smp_is_answered = false;
	if (tell_firmware(hca, outgoing))
		return IB_MAD_RESULT_FAILURE;
	wait_for_completion(&hca->local_smp_done);
	if (!hca->local_smp_is_answered)
		return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;
	memcpy(out, hca->local_smp, IB_MGMT_MAD_SIZE);
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

/* Completion queues */

static void interrupt(struct tasklet_struct *tasklet)
{
	struct cq *cq = from_tasklet(cq, tasklet, interrupt);

	cq->ib.comp_handler(&cq->ib, cq->ib.cq_context);
}

static int create_cq(struct ib_cq *ib, const struct ib_cq_init_attr *attr,
		     struct uverbs_attr_bundle *bundle)
{
	struct cq *cq = OWN(cq, ib);

	ib->cqe = attr->cqe;
	cq->size = roundup_pow_of_two(attr->cqe + 1);
	cq->ring = kvcalloc(cq->size, sizeof(*cq->ring), GFP_KERNEL);
	tasklet_setup(&cq->interrupt, interrupt);
	return cq->ring ? 0 : -ENOMEM;
}

static int destroy_cq(struct ib_cq *ib, struct ib_udata *udata)
{
	tasklet_kill(&OWN(cq, ib)->interrupt);
	kvfree(OWN(cq, ib)->ring);
	return 0;
}

/* With the lock held. */
static void complete_work(struct ib_cq *ib, const struct ib_wc *wc)
{
	struct cq *cq = OWN(cq, ib);

	if (WARN_ON_ONCE(cq->tail - cq->head == cq->size))
		return;
	cq->ring[cq->tail++ % cq->size] = *wc;
	if (cq->armed)
		tasklet_schedule(&cq->interrupt);
	cq->armed = false;
}

static int poll_cq(struct ib_cq *ib, int room, struct ib_wc *wc)
{
	struct cq *cq = OWN(cq, ib);
	int taken = 0;

	guard(spinlock_irqsave)(&OWN(hca, ib->device)->lock);
	while (taken < room && cq->head != cq->tail)
		wc[taken++] = cq->ring[cq->head++ % cq->size];
	return taken;
}

static int req_notify_cq(struct ib_cq *ib, enum ib_cq_notify_flags flags)
{
	struct cq *cq = OWN(cq, ib);

	guard(spinlock_irqsave)(&OWN(hca, ib->device)->lock);
	cq->armed = true;
	return flags & IB_CQ_REPORT_MISSED_EVENTS && cq->head != cq->tail;
}

/* Queue pairs */

static int create_qp(struct ib_qp *ib, struct ib_qp_init_attr *attr, struct ib_udata *udata)
{
	struct hca *hca = OWN(hca, ib->device);
	struct qp *qp = OWN(qp, ib);

	if (attr->qp_type != IB_QPT_SMI && attr->qp_type != IB_QPT_GSI &&
	    attr->qp_type != IB_QPT_UD)
		return -EOPNOTSUPP;
	INIT_LIST_HEAD(&qp->receives);
	qp->signals_all = attr->sq_sig_type == IB_SIGNAL_ALL_WR;

	guard(spinlock_irqsave)(&hca->lock);
	ib->qp_num = attr->qp_type == IB_QPT_UD ? hca->next_qpn++ : attr->qp_type == IB_QPT_GSI;
	list_add(&qp->link, &hca->qps);
	return 0;
}

static void drop_receives(struct qp *qp, bool report)
{
	struct receive *receive, *next;

	list_for_each_entry_safe(receive, next, &qp->receives, link) {
		struct ib_wc wc = { .wr_id = receive->id,
				    .status = IB_WC_WR_FLUSH_ERR,
				    .opcode = IB_WC_RECV,
				    .qp = &qp->ib };

		if (report)
			complete_work(qp->ib.recv_cq, &wc);
		list_del(&receive->link);
		kfree(receive);
	}
}

static int modify_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	struct qp *qp = OWN(qp, ib);

	guard(spinlock_irqsave)(&OWN(hca, ib->device)->lock);
	if (mask & IB_QP_QKEY)
		qp->qkey = attr->qkey;
	if (mask & IB_QP_PKEY_INDEX)
		qp->pkey_index = attr->pkey_index;
	if (mask & IB_QP_STATE)
		qp->state = attr->qp_state;
	if (qp->state == IB_QPS_ERR || qp->state == IB_QPS_RESET)
		drop_receives(qp, qp->state == IB_QPS_ERR);
	return 0;
}

static int query_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask,
		    struct ib_qp_init_attr *init)
{
	attr->qp_state = OWN(qp, ib)->state;
	return 0;
}

static int destroy_qp(struct ib_qp *ib, struct ib_udata *udata)
{
	guard(spinlock_irqsave)(&OWN(hca, ib->device)->lock);
	drop_receives(OWN(qp, ib), false);
	list_del(&OWN(qp, ib)->link);
	return 0;
}

static int group_index(const struct qp *qp, const void *gid)
{
	for (int i = 0; i < qp->group_count; i++)
		if (!memcmp(&qp->groups[i], gid, sizeof(union ib_gid)))
			return i;
	return -1;
}

static int attach_mcast(struct ib_qp *ib, union ib_gid *gid, u16 mlid)
{
	struct qp *qp = OWN(qp, ib);

	guard(spinlock_irqsave)(&OWN(hca, ib->device)->lock);
	if (qp->group_count == GROUPS_MAX)
		return -ENOMEM;
	if (group_index(qp, gid) < 0)
		qp->groups[qp->group_count++] = *gid;
	return 0;
}

static int detach_mcast(struct ib_qp *ib, union ib_gid *gid, u16 mlid)
{
	struct qp *qp = OWN(qp, ib);

	guard(spinlock_irqsave)(&OWN(hca, ib->device)->lock);
	int index = group_index(qp, gid);

	if (index >= 0)
		qp->groups[index] = qp->groups[--qp->group_count];
	return 0;
}

static int post_recv(struct ib_qp *ib, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad)
{
	for (; wr; wr = wr->next) {
		struct receive *receive =
			kmalloc(struct_size(receive, sge, wr->num_sge), GFP_ATOMIC);

		if (!receive) {
			*bad = wr;
			return -ENOMEM;
		}
		receive->id = wr->wr_id;
		receive->pieces = wr->num_sge;
		memcpy(receive->sge, wr->sg_list, wr->num_sge * sizeof(*wr->sg_list));

		guard(spinlock_irqsave)(&OWN(hca, ib->device)->lock);
		list_add_tail(&receive->link, &OWN(qp, ib)->receives);
		if (OWN(qp, ib)->state == IB_QPS_ERR)
			drop_receives(OWN(qp, ib), true);
	}
	return 0;
}

static void address(struct message *message, struct qp *qp, const struct ib_ud_wr *wr)
{
	struct hca *hca = OWN(hca, qp->ib.device);
	const struct rdma_ah_attr *to = &OWN(ah, wr->ah)->attr;
	struct ib_grh *grh = (void *)message->grh;
	u16 pkey_index = qp->ib.qp_type == IB_QPT_GSI ? wr->pkey_index : qp->pkey_index;

	message->source_qp = qp->ib.qp_num;
	message->destination_qp = wr->remote_qpn;
	message->qkey = wr->remote_qkey & 0x80000000 ? qp->qkey : wr->remote_qkey;
	message->dlid = rdma_ah_get_dlid(to);
	message->sl = rdma_ah_get_sl(to);
	message->pkey = pkey_at(hca, pkey_index % VIEW_PKEYS);
	message->has_grh = !!(rdma_ah_get_ah_flags(to) & IB_AH_GRH);
	if (!message->has_grh)
		return;
	grh->version_tclass_flow = cpu_to_be32(6 << 28);
	grh->next_hdr = 0x1b;
	grh->dgid = to->grh.dgid;
	query_gid(&hca->ib, 1, to->grh.sgid_index, &grh->sgid);
}

static int send_one(struct qp *qp, const struct ib_send_wr *wr)
{
	struct hca *hca = OWN(hca, qp->ib.device);
	struct ib_wc wc = { .wr_id = wr->wr_id, .opcode = IB_WC_SEND, .qp = &qp->ib };
	struct outgoing *outgoing;
	size_t length = 0;

	for (int i = 0; i < wr->num_sge; i++)
		length += wr->sg_list[i].length;
	if (wr->opcode != IB_WR_SEND || length > PAYLOAD_MAX)
		return -EINVAL;
	outgoing = outgoing_new(MESSAGE_PACKET, length);
	if (!outgoing)
		return -ENOMEM;
	for (int i = 0, at = 0; i < wr->num_sge; at += wr->sg_list[i++].length)
		memcpy(outgoing->message.payload + at, ib_virt_dma_to_ptr(wr->sg_list[i].addr),
		       wr->sg_list[i].length);
	address(&outgoing->message, qp, ud_wr(wr));
	if (tell_firmware(hca, outgoing))
		return -EIO;

	guard(spinlock_irqsave)(&hca->lock);
	if (qp->signals_all || wr->send_flags & IB_SEND_SIGNALED)
		complete_work(qp->ib.send_cq, &wc);
	return 0;
}

static int post_send(struct ib_qp *ib, const struct ib_send_wr *wr, const struct ib_send_wr **bad)
{
	for (; wr; wr = wr->next) {
		int error = send_one(OWN(qp, ib), wr);

		if (error) {
			*bad = wr;
			return error;
		}
	}
	return 0;
}

static int admitting_index(const struct hca *hca, const struct qp *qp, u16 pkey)
{
	if (qp->ib.qp_type == IB_QPT_SMI)
		return 0;
	for (int i = 0; i < VIEW_PKEYS; i++) {
		u16 own = pkey_at(hca, i);

		if ((qp->ib.qp_type == IB_QPT_GSI || i == qp->pkey_index) && own & 0x7fff &&
		    !((own ^ pkey) & 0x7fff) && (own | pkey) & 0x8000)
			return i;
	}
	return -1;
}

/* The GRH and the payload lie side by side in a message, as they do in a receive buffer. */
static void receive_on(struct hca *hca, struct qp *qp, const struct message *message)
{
	struct receive *receive = list_first_entry_or_null(&qp->receives, struct receive, link);
	int pkey_index = admitting_index(hca, qp, message->pkey);
	const u8 *from = message->grh;
	u32 left = GRH_SIZE + message->length;
	struct ib_wc wc = {
		.opcode = IB_WC_RECV,
		.qp = &qp->ib,
		.byte_len = left,
		.src_qp = message->source_qp,
		.slid = message->slid,
		.sl = message->sl,
		.pkey_index = pkey_index,
		.port_num = 1,
		.wc_flags = message->has_grh ? IB_WC_GRH : 0,
	};

	if (!receive || pkey_index < 0 || qp->state < IB_QPS_RTR ||
	    (qp->ib.qp_type != IB_QPT_SMI && message->qkey != qp->qkey))
		return;
	for (int i = 0; i < receive->pieces && left; i++) {
		u32 piece = min(left, receive->sge[i].length);

		memcpy(ib_virt_dma_to_ptr(receive->sge[i].addr), from, piece);
		from += piece;
		left -= piece;
	}
	wc.wr_id = receive->id;
	wc.status = left ? IB_WC_LOC_LEN_ERR : IB_WC_SUCCESS;
	list_del(&receive->link);
	kfree(receive);
	complete_work(qp->ib.recv_cq, &wc);
}

static void receive_packet(struct hca *hca, const struct message *message)
{
	const struct ib_grh *grh = (const void *)message->grh;
	struct qp *qp;

	guard(spinlock_irqsave)(&hca->lock);
	list_for_each_entry(qp, &hca->qps, link)
		if (message->destination_qp == IB_MULTICAST_QPN
			    ? group_index(qp, &grh->dgid) >= 0
			    : qp->ib.qp_num == message->destination_qp)
			receive_on(hca, qp, message);
}

/* Objects with nothing behind them */

static int create_ah(struct ib_ah *ib, struct rdma_ah_init_attr *init, struct ib_udata *udata)
{
	OWN(ah, ib)->attr = *init->ah_attr;
	return 0;
}

static int query_ah(struct ib_ah *ib, struct rdma_ah_attr *attr)
{
	*attr = OWN(ah, ib)->attr;
	attr->grh.sgid_attr = NULL;
	return 0;
}

static int destroy_ah(struct ib_ah *ib, u32 flags)
{
	return 0;
}

static int any_pd(struct ib_pd *ib, struct ib_udata *udata)
{
	return 0;
}

static int alloc_ucontext(struct ib_ucontext *ib, struct ib_udata *udata)
{
	return 0;
}

static void release_ucontext(struct ib_ucontext *ib)
{
}

static struct ib_mr *get_dma_mr(struct ib_pd *pd, int access)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 address, int access,
				 struct ib_udata *udata)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static int dereg_mr(struct ib_mr *mr, struct ib_udata *udata)
{
	return 0;
}

static const struct ib_device_ops operations = {
	.owner = THIS_MODULE,
	/* So that rdma-core's rxe provider opens it, which is enough to hear of events. */
	.driver_id = RDMA_DRIVER_RXE,
	.uverbs_abi_ver = 2,
	.alloc_ucontext = alloc_ucontext,
	.dealloc_ucontext = release_ucontext,
	.disassociate_ucontext = release_ucontext,
	.query_device = query_device,
	.query_port = query_port,
	.modify_port = modify_port,
	.get_port_immutable = get_port_immutable,
	.query_gid = query_gid,
	.query_pkey = query_pkey,
	.process_mad = process_mad,
	.create_cq = create_cq,
	.destroy_cq = destroy_cq,
	.poll_cq = poll_cq,
	.req_notify_cq = req_notify_cq,
	.create_qp = create_qp,
	.modify_qp = modify_qp,
	.query_qp = query_qp,
	.destroy_qp = destroy_qp,
	.attach_mcast = attach_mcast,
	.detach_mcast = detach_mcast,
	.post_send = post_send,
	.post_recv = post_recv,
	.create_ah = create_ah,
	.query_ah = query_ah,
	.destroy_ah = destroy_ah,
	.alloc_pd = any_pd,
	.dealloc_pd = any_pd,
	.get_dma_mr = get_dma_mr,
	.reg_user_mr = reg_user_mr,
	.dereg_mr = dereg_mr,
	INIT_RDMA_OBJ_SIZE(ib_ah, ah, ib),
	INIT_RDMA_OBJ_SIZE(ib_cq, cq, ib),
	INIT_RDMA_OBJ_SIZE(ib_pd, pd, ib),
	INIT_RDMA_OBJ_SIZE(ib_qp, qp, ib),
	INIT_RDMA_OBJ_SIZE(ib_ucontext, ucontext, ib),
};

/* The firmware's file */

static int show_port(struct hca *hca, const struct message *message)
{
	unsigned long events = message->events;
	int type, error;

	scoped_guard(spinlock_irqsave, &hca->lock)
		memcpy(&hca->view, message->payload, sizeof(hca->view));
	if (!hca->is_registered) {
		memcpy(&hca->ib.node_guid, hca->view.node_guid, 8);
		error = ib_register_device(&hca->ib, hca->view.name, NULL);
		hca->is_registered = !error;
		return error;
	}
	for_each_set_bit(type, &events, 32) {
		struct ib_event event = { .device = &hca->ib,
					  .element.port_num = 1,
					  .event = type };

		ib_dispatch_event(&event);
	}
	return 0;
}

static ssize_t firmware_write(struct file *file, const char __user *from, size_t size, loff_t *at)
{
	struct hca *hca = file->private_data;
	struct message *message __free(kfree) = kzalloc(sizeof(*message), GFP_KERNEL);

	if (!message || size > sizeof(*message) || copy_from_user(message, from, size) ||
	    size != MESSAGE_HEADER + message->length)
		return -EINVAL;
	if (message->kind == MESSAGE_PORT)
		return show_port(hca, message) ?: size;
	if (message->kind == MESSAGE_LOCAL_SMP) {
		hca->local_smp_is_answered = message->length;
		memcpy(hca->local_smp, message->payload, IB_MGMT_MAD_SIZE);
		complete(&hca->local_smp_done);
		return size;
	}
	local_bh_disable();
	receive_packet(hca, message);
	local_bh_enable();
	return size;
}

static ssize_t firmware_read(struct file *file, char __user *to, size_t room, loff_t *at)
{
	struct hca *hca = file->private_data;
	struct outgoing *outgoing __free(kfree) = NULL;
	size_t size;

	scoped_guard(spinlock_irqsave, &hca->lock) {
		outgoing = list_first_entry_or_null(&hca->outbox, struct outgoing, link);
		if (!outgoing)
			return -EAGAIN;
		list_del(&outgoing->link);
		hca->outbox_length--;
	}
	size = MESSAGE_HEADER + outgoing->message.length;
	return room < size || copy_to_user(to, &outgoing->message, size) ? -EINVAL : size;
}

static __poll_t firmware_poll(struct file *file, poll_table *table)
{
	struct hca *hca = file->private_data;

	poll_wait(file, &hca->readable, table);
	return READ_ONCE(hca->outbox_length) ? EPOLLIN : 0;
}

static int firmware_open(struct inode *inode, struct file *file)
{
	struct hca *hca = ib_alloc_device(hca, ib);

	if (!hca)
		return -ENOMEM;
	spin_lock_init(&hca->lock);
	INIT_LIST_HEAD(&hca->qps);
	INIT_LIST_HEAD(&hca->outbox);
	init_waitqueue_head(&hca->readable);
	mutex_init(&hca->local_smp_lock);
	init_completion(&hca->local_smp_done);
	hca->next_qpn = 0x40;
	hca->ib.node_type = RDMA_NODE_IB_CA;
	hca->ib.phys_port_cnt = 1;
	hca->ib.num_comp_vectors = 1;
	ib_set_device_ops(&hca->ib, &operations);
	file->private_data = hca;
	return 0;
}

static int firmware_release(struct inode *inode, struct file *file)
{
	struct hca *hca = file->private_data;
	struct outgoing *outgoing, *next;

	scoped_guard(spinlock_irqsave, &hca->lock)
		hca->is_removed = true;
	complete(&hca->local_smp_done);
	if (hca->is_registered)
		ib_unregister_device(&hca->ib);
	list_for_each_entry_safe(outgoing, next, &hca->outbox, link)
		kfree(outgoing);
	ib_dealloc_device(&hca->ib);
	return 0;
}

static const struct file_operations firmware_operations = {
	.owner = THIS_MODULE,
	.open = firmware_open,
	.release = firmware_release,
	.read = firmware_read,
	.write = firmware_write,
	.poll = firmware_poll,
};

static struct miscdevice firmware = { MISC_DYNAMIC_MINOR, "sim_hca", &firmware_operations };

static_assert(offsetof(struct message, grh) + GRH_SIZE == MESSAGE_HEADER);
module_misc_device(firmware);
MODULE_DESCRIPTION("An InfiniBand adapter whose firmware is a process");
MODULE_LICENSE("Dual BSD/GPL");
