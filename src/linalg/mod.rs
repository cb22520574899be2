//! Small dense algebra, shared by the native program and the page.
