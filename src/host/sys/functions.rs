//! The server's functions that the module cannot do without. [`api!`] reaches no others, and loading checks them all.

/// A function that was seen to be there while loading. Expands to an unsafe read.
macro_rules! api {
    ($function:ident) => {
        $crate::host::sys::functions::$function.expect(concat!("the server has ", stringify!($function)))
    };
}

macro_rules! required {
    ($($function:ident)*) => {
        pub use redis_module::raw::{$($function),*};

        /// The name of one that this server lacks.
        pub fn first_missing() -> Option<&'static str> {
            // SAFETY: the pointers are written once, before the module's own loading begins.
            let presence = unsafe { [$((stringify!($function), { $function }.is_some())),*] };
            presence.into_iter().find(|function| !function.1).map(|function| function.0)
        }
    };
}

required! {
    RedisModule_ACLCheckCommandPermissions RedisModule_AvoidReplicaTraffic RedisModule_BlockClientOnKeys
    RedisModule_Call RedisModule_CallReplyArrayElement RedisModule_CallReplyInteger RedisModule_CallReplyLength
    RedisModule_CallReplyProto RedisModule_CallReplyStringPtr RedisModule_CallReplyType RedisModule_CloseKey
    RedisModule_CommandFilterArgGet RedisModule_CommandFilterArgReplace RedisModule_CommandFilterArgsCount
    RedisModule_CreateCommand RedisModule_CreateDataType RedisModule_CreateString RedisModule_CreateSubcommand
    RedisModule_CreateTimer RedisModule_DefragAlloc RedisModule_DefragCursorGet RedisModule_DefragCursorSet
    RedisModule_DefragShouldStop RedisModule_DigestAddStringBuffer RedisModule_DigestEndSequence
    RedisModule_EmitAOF RedisModule_EventLoopAddOneShot RedisModule_Free RedisModule_FreeCallReply
    RedisModule_FreeModuleUser RedisModule_FreeServerInfo RedisModule_FreeString
    RedisModule_FreeThreadSafeContext RedisModule_GetAbsExpire RedisModule_GetApi
    RedisModule_GetBlockedClientPrivateData RedisModule_GetClientId RedisModule_GetClientUserNameById
    RedisModule_GetCommand RedisModule_GetCommandKeys RedisModule_GetContextFlags RedisModule_GetContextFromIO
    RedisModule_GetCurrentUserName RedisModule_GetDbIdFromIO RedisModule_GetDetachedThreadSafeContext
    RedisModule_GetKeyNameFromIO RedisModule_GetModuleUserFromUserName RedisModule_GetSelectedDb
    RedisModule_GetServerInfo RedisModule_GetServerVersion RedisModule_GetThreadSafeContext
    RedisModule_GetToDbIdFromOptCtx RedisModule_GetToKeyNameFromOptCtx RedisModule_GetUsedMemoryRatio
    RedisModule_HoldString RedisModule_InfoAddFieldCString RedisModule_InfoAddFieldULongLong
    RedisModule_InfoAddSection RedisModule_IsIOError RedisModule_KeyType RedisModule_LoadConfigs
    RedisModule_LoadString RedisModule_LoadUnsigned RedisModule_Log RedisModule_Milliseconds
    RedisModule_ModuleTypeGetType RedisModule_ModuleTypeGetValue RedisModule_ModuleTypeSetValue
    RedisModule_NotifyKeyspaceEvent RedisModule_OpenKey RedisModule_RegisterBoolConfig
    RedisModule_RegisterCommandFilter RedisModule_RegisterInfoFunc RedisModule_Replicate
    RedisModule_ReplicateVerbatim RedisModule_ReplySetArrayLength RedisModule_ReplySetMapLength
    RedisModule_ReplyWithArray RedisModule_ReplyWithCallReply RedisModule_ReplyWithError
    RedisModule_ReplyWithLongLong RedisModule_ReplyWithMap RedisModule_ReplyWithNull
    RedisModule_ReplyWithNullArray RedisModule_ReplyWithSimpleString RedisModule_ReplyWithStringBuffer
    RedisModule_SaveStringBuffer RedisModule_SaveUnsigned RedisModule_Scan RedisModule_ScanCursorCreate
    RedisModule_ScanCursorDestroy RedisModule_ScanCursorRestart RedisModule_SelectDb
    RedisModule_ServerInfoGetFieldUnsigned RedisModule_SetAbsExpire RedisModule_SetCommandInfo
    RedisModule_SetModuleOptions RedisModule_SignalKeyAsReady RedisModule_SignalModifiedKey
    RedisModule_StopTimer RedisModule_StreamAdd RedisModule_StreamIteratorNextField
    RedisModule_StreamIteratorNextID RedisModule_StreamIteratorStart RedisModule_StreamIteratorStop
    RedisModule_StringPtrLen RedisModule_SubscribeToServerEvent RedisModule_TryAlloc RedisModule_UnblockClient
    RedisModule_UnlinkKey RedisModule_UnregisterCommandFilter
}
