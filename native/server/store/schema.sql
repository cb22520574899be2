-- Times are milliseconds since 1970, UTC. Statuses, causes and events are spelled as in the API.

CREATE TABLE tokens (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    sha256 BLOB NOT NULL UNIQUE,
    expires INTEGER NOT NULL,
    revoked INTEGER,
    budget INTEGER NOT NULL,
    spent INTEGER NOT NULL DEFAULT 0,
    min_dp INTEGER,
    min_gq INTEGER
) STRICT;
CREATE UNIQUE INDEX tokens_by_name ON tokens (name) WHERE revoked IS NULL;

-- A running job stays 'queued' here, so a crash leaves nothing to undo.
CREATE TABLE jobs (
    place INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    token INTEGER NOT NULL REFERENCES tokens,
    fingerprint TEXT NOT NULL,
    -- The edition of the pool that was served when the job was accepted.
    pool TEXT NOT NULL,
    min_dp INTEGER,
    min_gq INTEGER,
    status TEXT NOT NULL DEFAULT 'queued',
    starts INTEGER NOT NULL DEFAULT 0,
    ended INTEGER,
    problem TEXT,
    release TEXT
) STRICT;
CREATE INDEX jobs_by_status ON jobs (status, place);
CREATE INDEX jobs_by_summary ON jobs (token, fingerprint);

-- Only of unfinished jobs.
CREATE TABLE summaries (
    place INTEGER PRIMARY KEY REFERENCES jobs,
    yaml BLOB NOT NULL
) STRICT;

-- What each token has paid for. It outlives the jobs, so that the same file is never paid for again.
CREATE TABLE releases (
    token INTEGER NOT NULL REFERENCES tokens,
    fingerprint TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    PRIMARY KEY (token, fingerprint, sha256)
) STRICT, WITHOUT ROWID;

CREATE TABLE audit (
    line INTEGER PRIMARY KEY,
    time INTEGER NOT NULL,
    token INTEGER NOT NULL REFERENCES tokens,
    event TEXT NOT NULL,
    job TEXT NOT NULL,
    charged INTEGER NOT NULL,
    detail TEXT NOT NULL
) STRICT;
CREATE INDEX audit_by_event ON audit (token, event, time);
