#include "daemon/store/stored_elements.h"

#include "daemon/store/array_file.h"
#include "proto/common/file_io.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The most that one step moves: fewer steps leave the workers fewer waits to spin through. */
enum {
    PIECE_BYTES = 1 << 23
};

struct passage {
    struct directory directory;
    uint64_t header_size, bytes;
    EVP_MD_CTX *hash;
    unsigned char found[DIGEST_BYTES];

    /* To write. */
    uint64_t number;
    bool has_elements;
    struct temporary temporary;

    /* To read. */
    struct file_name file;
    struct array form;
    uint64_t version;
    int fd;
    unsigned char stored[DIGEST_BYTES];
};

static void release(void *state)
{
    struct passage *p = state;
    temporary_end(&p->temporary);
    if (p->fd >= 0)
        close(p->fd);
    EVP_MD_CTX_free(p->hash);
    free(p);
}

static struct passage *create_passage(const struct store *store, uint64_t bytes)
{
    struct passage *p = malloc(sizeof *p);
    if (p)
        *p = (struct passage){
            .directory = store->directory, .bytes = bytes, .temporary = NO_TEMPORARY, .fd = -1};
    return p;
}

/* Even an empty array has a piece, which opens its file. */
static struct pipeline_order order_for(const struct pipeline_kind *kind, const struct entry *entry,
                                       struct passage *p, uint64_t bytes)
{
    return (struct pipeline_order){.kind = kind,
                                   .user = entry->owner->user,
                                   .state = p,
                                   .pieces = bytes ? (bytes - 1) / PIECE_BYTES + 1 : 1,
                                   .piece_bytes = smaller(bytes, PIECE_BYTES)};
}

static uint64_t start_of(const struct file_piece *piece)
{
    return piece->index * PIECE_BYTES;
}

static size_t size_of(const struct file_piece *piece)
{
    return smaller(((const struct passage *)piece->state)->bytes - start_of(piece), PIECE_BYTES);
}

static gpuq_status hash_piece(const struct file_piece *piece, gpuq_error *err)
{
    struct passage *p = piece->state;
    if (piece->index == 0 &&
        !((p->hash = EVP_MD_CTX_new()) && EVP_DigestInit_ex(p->hash, EVP_sha256(), NULL)))
        return digest_failed(err);
    if (!EVP_DigestUpdate(p->hash, piece->data, size_of(piece)) ||
        (piece->is_last && !EVP_DigestFinal_ex(p->hash, p->found, NULL)))
        return digest_failed(err);
    return GPUQ_OK;
}

/* ---- Writing ---- */

static gpuq_status write_to_file(const struct file_piece *piece, gpuq_error *err)
{
    struct passage *p = piece->state;
    if (piece->index == 0)
        TRY(temporary_create(&p->directory, p->number, &p->temporary, err));
    if (!p->has_elements)
        return GPUQ_OK;
    int fd = p->temporary.fd;
    uint64_t offset = p->header_size + start_of(piece);
    TRY(file_write(fd, offset, piece->data, size_of(piece), err));
    if (!piece->is_last) {
        /* Only a hint: the disk works while the rest is hashed, and the flush is short. */
        (void)sync_file_range(fd, (off_t)offset, PIECE_BYTES, SYNC_FILE_RANGE_WRITE);
        return GPUQ_OK;
    }
    TRY(file_write(fd, p->header_size + p->bytes, p->found, sizeof p->found, err));
    /* Now, and not in the turn that other changes wait for. */
    if (fdatasync(fd) != 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot flush the file");
    return GPUQ_OK;
}

/* After a failure, the disk has its room back before the client hears. */
static gpuq_status write_piece(const struct file_piece *piece, gpuq_error *err)
{
    gpuq_status status = write_to_file(piece, err);
    if (status != GPUQ_OK)
        temporary_end(&((struct passage *)piece->state)->temporary);
    return status;
}

gpuq_status stored_elements_write(struct store *store, struct job *job, const struct entry *entry,
                                  struct pipeline **writer, struct temporary **temporary,
                                  gpuq_error *err)
{
    static const struct pipeline_kind kind = {"write", 3, {NULL, hash_piece, write_piece}, release};
    uint64_t header_size, bytes = entry->source ? 0 : array_bytes(entry->array);
    TRY(array_file_header_size(entry, &header_size, err));
    struct passage *p = create_passage(store, bytes);
    if (p) {
        p->header_size = header_size;
        p->number = store->temporaries++;
        p->has_elements = !entry->source;
        *temporary = &p->temporary;
    }
    const struct pipeline_order order = order_for(&kind, entry, p, bytes);
    TRY(pipeline_open(job, &order, writer, err));
    for (struct pipeline_news news;; pipeline_pass(*writer)) {
        TRY(pipeline_await(job, *writer, &news, err));
        if (news.is_finished)
            return GPUQ_OK;
        TRY(array_read(job, entry->array, start_of(&news.piece), news.piece.data,
                       size_of(&news.piece), err));
    }
}

/* ---- Reading ---- */

static gpuq_status open_file(const struct file_piece *piece, gpuq_error *err)
{
    struct passage *p = piece->state;
    int directory;
    TRY(directory_open(&p->directory, false, &directory, err));
    gpuq_status status = piece_open_file(piece, directory, p->file.text, &p->fd, err);
    close(directory);
    TRY(status);
    (void)posix_fadvise(p->fd, 0, 0, POSIX_FADV_SEQUENTIAL); /* only a hint */

    struct array_header header = {0};
    status = array_file_read_header(p->fd, &header, err);
    if (status == GPUQ_OK && (header.version != p->version || header.source ||
                              !array_forms_match(&header.form, &p->form)))
        status = error_set(err, GPUQ_ERR_IO, "it was replaced after the daemon started");
    p->header_size = header.size;
    array_header_free(&header);
    TRY(status);
    return file_read(p->fd, p->header_size + p->bytes, p->stored, sizeof p->stored, err);
}

static gpuq_status read_piece(const struct file_piece *piece, gpuq_error *err)
{
    struct passage *p = piece->state;
    if (piece->index == 0)
        TRY(open_file(piece, err));
    return file_read(p->fd, p->header_size + start_of(piece), piece->data, size_of(piece), err);
}

static gpuq_status check_piece(const struct file_piece *piece, gpuq_error *err)
{
    struct passage *p = piece->state;
    TRY(hash_piece(piece, err));
    if (piece->is_last && memcmp(p->stored, p->found, sizeof p->found) != 0)
        return error_set(err, GPUQ_ERR_INVALID, "its elements do not match their checksum");
    return GPUQ_OK;
}

static gpuq_status send_pieces(struct job *job, struct pipeline *reader, const struct array *array,
                               const struct fill_pace *pace, gpuq_error *err)
{
    for (struct pipeline_news news;; pipeline_pass(reader)) {
        TRY(pipeline_await(job, reader, &news, err));
        if (news.is_finished)
            return GPUQ_OK;
        TRY(pace->before_part(pace->context, job, err));
        TRY(array_write(job, array, start_of(&news.piece), news.piece.data, size_of(&news.piece),
                        err));
    }
}

gpuq_status stored_elements_read(const struct store *store, struct job *job,
                                 const struct entry *entry, const struct array *array,
                                 const struct fill_pace *pace, gpuq_error *err)
{
    static const struct pipeline_kind kind = {"read", 3, {read_piece, check_piece, NULL}, release};
    struct passage *p = create_passage(store, array_bytes(array));
    if (p) {
        (void)snprintf(p->file.text, sizeof p->file.text, "%s", entry->file);
        p->form = entry->form;
        p->version = entry->version;
    }
    struct pipeline_order order = order_for(&kind, entry, p, array_bytes(array));
    order.file = entry->file;
    struct pipeline *reader;
    TRY(pipeline_open(job, &order, &reader, err));
    gpuq_status status = send_pieces(job, reader, array, pace, err);
    pipeline_end(reader);
    return status;
}
