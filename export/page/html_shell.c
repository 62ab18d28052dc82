/* The viewer's modules go into the page as they are written, as the data: URLs of an import map. */
#include <string.h>

#include "base/embed.h"
#include "export/page/html_page.h"
#include "viewer_modules.h"

#define EMBED_MODULE(name) EBS_EMBED(viewer_##name##_js, "export/page/viewer/" #name ".js");
EBS_VIEWER_MODULES(EMBED_MODULE)
EBS_EMBED(viewer_body, "export/page/viewer/body.html");
EBS_EMBED(viewer_page_css, "export/page/viewer/page.css");
EBS_EMBED(viewer_timeline_css, "export/page/viewer/timeline.css");
EBS_EMBED(viewer_panel_css, "export/page/viewer/panel.css");

#define LIST_MODULE(name) {#name, viewer_##name##_js},
static const struct {
    const char *name;
    const char *source;
} modules[] = {EBS_VIEWER_MODULES(LIST_MODULE)};

static const char starter[] = "import \"viewer/main.js\";";

static char *make_import_map(void)
{
    GString *map = g_string_new("{\"imports\": {");
    for (size_t i = 0; i < G_N_ELEMENTS(modules); i++) {
        /* The comment gives the module its name in a browser's debugger. */
        g_autofree char *source =
            g_strdup_printf("%s//# sourceURL=viewer/%s.js\n", modules[i].source, modules[i].name);
        g_autofree char *encoded = g_base64_encode((const guchar *)source, strlen(source));
        g_string_append_printf(map, "%s\n\"viewer/%s.js\": \"data:text/javascript;base64,%s\"",
                               i ? "," : "", modules[i].name, encoded);
    }
    return g_string_free(g_string_append(map, "\n}}"), FALSE);
}

/* Lets the one inline element with this text through the policy. */
static void put_permit(FILE *out, const char *text)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)text, -1);
    guint8 digest[32];
    gsize size = sizeof digest;
    g_checksum_get_digest(checksum, digest, &size);
    fputs(" 'sha256-", out);
    ebs_html_put_base64(out, digest, size);
    fputs("'", out);
}

void ebs_html_begin_document(FILE *out)
{
    g_autofree char *import_map = make_import_map();
    g_autofree char *styles =
        g_strconcat(viewer_page_css, viewer_timeline_css, viewer_panel_css, NULL);
    fputs("<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
          "base-uri 'none'; form-action 'none'; img-src data:; style-src",
          out);
    put_permit(out, styles);
    fputs("; script-src data:", out);
    put_permit(out, import_map);
    put_permit(out, starter);
    fprintf(out,
            "\">\n<meta name=\"viewport\" content=\"width=device-width\">\n"
            "<meta name=\"generator\" content=\"ebs " EBS_VERSION "\">\n"
            "<title>ebs</title>\n<link rel=\"icon\" href=\"data:,\">\n<style>%s</style>\n"
            "<script type=\"importmap\">%s</script>\n<script type=\"module\">%s</script>\n"
            "</head>\n<body class=\"loading\" aria-busy=\"true\">\n%s",
            styles, import_map, starter, viewer_body);
}

void ebs_html_end_document(FILE *out)
{
    fputs("</body>\n</html>\n", out);
}
