/* What Valkey's module API has beyond the one it shares with Redis. */

/* The module option without which Valkey refuses atomic slot migration. Redis may give the bit another meaning. */
#define XS_VALKEY_ATOMIC_SLOT_MIGRATION (1 << 5)

/* Whether the calling client is a primary, a slot import or the AOF loader. Only Valkey exports it. */
#define XS_VALKEY_MUST_OBEY_CLIENT "ValkeyModule_MustObeyClient"
typedef int (*XsMustObeyClient)(void *context);

/* Checks a command for a user in a database, from Valkey 9.1 on. The older call refuses every user with a `db=` rule. */
#define XS_VALKEY_ACL_CHECK_PERMISSIONS "ValkeyModule_ACLCheckPermissions"
typedef int (*XsAclCheckPermissions)(void *user, void **argv, int argc, int db, int *reason);

/* Adds bytes of protocol to a reply. Valkey 9.1 has it only as a symbol, which we trust on that release line alone. */
#define XS_VALKEY_REPLY_RAW "ValkeyModule_ReplyRaw"
#define XS_VALKEY_REPLY_RAW_SYMBOL "VM_ReplyRaw"
#define XS_VALKEY_REPLY_RAW_LINE 0x0901
typedef __SIZE_TYPE__ size_t;
typedef int (*XsReplyRaw)(void *context, const char *protocol, size_t len);
