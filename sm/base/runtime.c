#include "sm/base/runtime.h"

#include "sm/base/alarm.h"
#include "sm/base/counter.h"
#include "sm/base/log.h"
#include "sm/base/timer.h"

struct runtime *runtime_new(const struct platform *platform, uint64_t seed)
{
	struct runtime *runtime = g_new0(struct runtime, 1);
	const guint32 seed_words[] = { (guint32)seed, (guint32)(seed >> 32) };

	runtime->platform = *platform;
	runtime->random = g_rand_new_with_seed_array(seed_words, G_N_ELEMENTS(seed_words));
	runtime->last_tid = g_rand_int(runtime->random);
	runtime->timers = timer_queue_new();
	runtime->log = log_new();
	runtime->alarms = alarms_new();
	runtime->counters = g_new0(uint64_t, LINKER_SET_SIZE(counters));
	return runtime;
}

void runtime_free(struct runtime *runtime)
{
	g_free(runtime->counters);
	alarms_free(runtime->alarms);
	log_free(runtime->log);
	timer_queue_free(runtime->timers);
	g_rand_free(runtime->random);
	g_free(runtime);
}

uint64_t runtime_random64(struct runtime *runtime)
{
	uint64_t high = g_rand_int(runtime->random);

	return high << 32 | g_rand_int(runtime->random);
}

struct disposal {
	struct job job;
	void *garbage;
	GDestroyNotify free_garbage;
};

static void dispose(struct job *job)
{
	struct disposal *disposal = (struct disposal *)job;

	g_clear_pointer(&disposal->garbage, disposal->free_garbage);
}

static void finish_disposal(struct job *job)
{
	dispose(job);
	g_free(job);
}

void runtime_free_on_worker(struct runtime *runtime, void *garbage, GDestroyNotify free_garbage)
{
	struct disposal *disposal = g_new(struct disposal, 1);

	*disposal = (struct disposal){ { dispose, finish_disposal }, garbage, free_garbage };
	runtime_start_job(runtime, &disposal->job);
}
