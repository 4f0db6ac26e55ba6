all:
    children:
        masters:
            hosts:
                master-0:
                    ansible_host: master-0.compact.example.com
                master-1:
                    ansible_host: master-1.compact.example.com
                master-2:
                    ansible_host: master-2.compact.example.com
        new_nodes:
            hosts: {}
        workers:
            hosts: {}
    vars:
        ansible_user: core
        base_domain: example.com
        cluster_name: compact
