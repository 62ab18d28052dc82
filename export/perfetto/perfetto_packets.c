/* Writes the packets that all parts of a trace are made of. */
#include "export/perfetto/perfetto.h"
#include "export/protobuf.h"

Perfetto__Packet ebs_trace_packet(int64_t time_ns)
{
    Perfetto__Packet packet = PERFETTO__PACKET__INIT;
    packet.timestamp = (uint64_t)time_ns;
    packet.trusted_packet_sequence_id = 1;
    return packet;
}

void ebs_trace_emit(ebs_trace *trace, Perfetto__Packet *packet)
{
    Perfetto__Trace part = PERFETTO__TRACE__INIT;
    part.n_packet = 1;
    part.packet = &packet;
    ebs_protobuf_pack(&part.base, trace->packed);
    fwrite(trace->packed->data, 1, trace->packed->len, trace->out);
}
