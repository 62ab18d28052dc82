/* Within result/: the setup chunk. */
#pragma once

#include "result/chunk.h"

void ebs_setup_encode(const ebs_setup *setup, ebs_packer *packer);
ebs_setup *ebs_setup_decode(ebs_unpacker *unpacker); /* NULL if damaged */
