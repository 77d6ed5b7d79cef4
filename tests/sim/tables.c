/* A switch's forwarding tables. What has never been written is garbage, and takes no memory. */
#include "tests/sim/fabric.h"

#include <string.h>

uint8_t lft_entry(const struct device *device, unsigned lid)
{
	if (lid < device->lft->len)
		return g_array_index(device->lft, uint8_t, lid);
	return mix64(device->garbage + lid) % (device->port_count + 1);
}

void lft_write(struct device *device, unsigned block, const uint8_t *ports)
{
	const GByteArray *steady = device->fabric->steady_lids;
	unsigned first = block * LFT_BLOCK_SIZE;

	for (unsigned lid = first; lid < MIN(first + LFT_BLOCK_SIZE, steady->len); lid++)
		if (steady->data[lid] && lft_entry(device, lid) != ports[lid - first])
			fabric_disturb(device->fabric, DISTURBED_BY_ROUTE_CHANGE, device);
	while (device->lft->len < first) {
		uint8_t garbage = lft_entry(device, device->lft->len);

		g_array_append_val(device->lft, garbage);
	}
	g_array_set_size(device->lft, MAX(device->lft->len, first + LFT_BLOCK_SIZE));
	memcpy(device->lft->data + first, ports, LFT_BLOCK_SIZE);
	if (device->fabric->inspects)
		device->fabric->inspects(device, block);
}

uint8_t switch_route(const struct device *device, unsigned lid)
{
	uint8_t port = lid <= device->switch_info.lft_top ? lft_entry(device, lid) : LFT_NO_ROUTE;

	return port <= device->port_count ? port : LFT_NO_ROUTE;
}

static unsigned mft_index(const struct device *device, unsigned mlid, unsigned position)
{
	return (mlid - MLID_FIRST) * (device->port_count / MFT_PORTS_PER_POSITION + 1) + position;
}

static uint16_t mft_at(const struct device *device, unsigned index)
{
	if (index < device->mft->len)
		return g_array_index(device->mft, uint16_t, index);
	return (uint16_t)mix64(~device->garbage + index);
}

uint16_t mft_entry(const struct device *device, unsigned mlid, unsigned position)
{
	return mft_at(device, mft_index(device, mlid, position));
}

void mft_write(struct device *device, unsigned block, unsigned position,
	       const struct mft_block *entries)
{
	struct fabric *fabric = device->fabric;
	unsigned first = MLID_FIRST + block * MFT_BLOCK_SIZE;

	while (device->mft->len < mft_index(device, first + MFT_BLOCK_SIZE, 0)) {
		uint16_t garbage = mft_at(device, device->mft->len);

		g_array_append_val(device->mft, garbage);
	}
	for (unsigned i = 0; i < MFT_BLOCK_SIZE; i++) {
		uint16_t *mask = &g_array_index(device->mft, uint16_t,
						mft_index(device, first + i, position));

		if (*mask == entries->masks[i])
			continue;
		*mask = entries->masks[i];
		if (fabric->observer.mft_changed)
			fabric->observer.mft_changed(fabric->observer.context, first + i);
	}
}

unsigned switch_last_written_mlid(const struct device *device)
{
	return MLID_FIRST + device->mft->len / mft_index(device, MLID_FIRST + 1, 0) - 1;
}

static unsigned switch_last_mlid(const struct device *device)
{
	unsigned last = MLID_FIRST + device->switch_info.mft_cap - 1;

	return device->model.has_mft_top && !device->model.refuses_mft_top
		       ? MIN(last, device->switch_info.mft_top)
		       : last;
}

bool switch_forwards(const struct device *device, unsigned mlid, unsigned port)
{
	return mlid <= switch_last_mlid(device) &&
	       mft_entry(device, mlid, port / MFT_PORTS_PER_POSITION) >>
			       port % MFT_PORTS_PER_POSITION &
		       1;
}
