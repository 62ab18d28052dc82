/* Protocol buffers that are written one after another read as one message, whose repeated fields
 * hold all their entries. That is how a profile or trace of any size is streamed. */
#pragma once

#include <glib.h>
#include <protobuf-c/protobuf-c.h>

/* Replaces the contents of `bytes`. */
static inline void ebs_protobuf_pack(const ProtobufCMessage *message, GByteArray *bytes)
{
    g_byte_array_set_size(bytes, protobuf_c_message_get_packed_size(message));
    protobuf_c_message_pack(message, bytes->data);
}
