/* The page's export, with a say in its size. */
#pragma once

#include "export/export.h"

enum {
    /* The most samples, and the most switches, that ebs_export_html keeps one by one. */
    EBS_HTML_DETAIL = 2000000
};

typedef struct {
    ebs_export_request request;
    uint64_t detail;
} ebs_html_request;

/* `request` is the first member of an ebs_html_request. */
ebs_error *ebs_export_html_within(const ebs_export_request *request, FILE *out,
                                  ebs_notices *notices);
