/** The names of users, groups, queues and workers. Such a name is safe in a path, a URL, a label and a log. */
export const NAME_PATTERN = /^[A-Za-z\d_][\w.@-]{0,63}$/;
export const NAME_DESCRIPTION = "up to 64 letters, digits and _ . @ -, starting with a letter, a digit or _";

export const ACL_ENTRY_PATTERN = /^(\*|(group:)?[A-Za-z\d_][\w.@-]{0,63})$/;
export const ACL_ENTRY_DESCRIPTION = "a user's name, group:NAME, or * for everyone";

export const RACK_PATTERN = /^[\w./-]{1,200}$/;
export const RACK_DESCRIPTION = "up to 200 letters, digits and _ . / -";

export const RESOURCE_NAME_PATTERN = /^(?!(constructor|prototype)$)[a-z][a-z\d_./-]{0,63}$/;
export const RESOURCE_NAME_DESCRIPTION = "up to 64 lower-case letters, digits and _ . / -";
