/* What Valkey's module API has beyond the one it shares with Redis. */

/* The module option without which Valkey refuses atomic slot migration. Redis may give the bit another meaning. */
#define XS_VALKEY_ATOMIC_SLOT_MIGRATION (1 << 5)

/* Whether the calling client is a primary, a slot import or the AOF loader. Only Valkey exports it. */
#define XS_VALKEY_MUST_OBEY_CLIENT "ValkeyModule_MustObeyClient"
typedef int (*XsMustObeyClient)(void *context);
