
if status is-interactive; and not set -q _gs_name
    set -g _gs_name (string replace -ra '^.*/|[[:cntrl:]]' '' -- $PWD)-$fish_pid

    # sh keeps the job out of the user's job table, and the save outlives the window.
    function _gs_save
        sh -c 'trap "" HUP; "$@" </dev/null >/dev/null 2>&1 &' sh $_gs_command sessions save --auto $argv
    end

    function _gs_prompt --on-event fish_prompt
        test -w $_gs_panes; and printf '1\x00%s\x00%s\x00' $_gs_name $PWD >$_gs_panes/$fish_pid.pane
        # The file's time is the one clock that fish can read without starting a process.
        set -l now (path mtime $_gs_panes/$fish_pid.pane); or return 0
        set -q _gs_saved; or set -g _gs_saved $now
        if test (math $now - $_gs_saved) -ge 300
            set -g _gs_saved $now
            _gs_save timer
        end
    end

    function _gs_exit --on-event fish_exit
        _gs_save exit
    end

    # fish sets the title itself at every prompt. A title of the user's own is kept.
    if not string match -q -- "$__fish_config_dir/*" (functions --details fish_title)
        function fish_title
            printf '%s\n' $_gs_name
        end
    end

    $_gs_command sessions offer
end
